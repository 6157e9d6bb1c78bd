import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { startDaemon } from '../rig/daemon.ts';
import { MYSQL, sqlElection, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';

/** The MYSQL stack talks over the server's own port, so nothing listens beyond loopback. */
const join = (server, seed, group) =>
  server.query(`SET sql_log_bin = 0;
    GRANT GROUP_REPLICATION_STREAM, CONNECTION_ADMIN ON *.* TO copier;
    INSTALL PLUGIN group_replication SONAME 'group_replication.so';
    SET GLOBAL group_replication_group_name = '${group}', GLOBAL group_replication_communication_stack = 'MYSQL',
      GLOBAL group_replication_local_address = '127.0.0.1:${server.port}',
      GLOBAL group_replication_group_seeds = '127.0.0.1:${seed.port}',
      GLOBAL group_replication_ssl_mode = 'REQUIRED', GLOBAL group_replication_recovery_use_ssl = ON,
      GLOBAL group_replication_bootstrap_group = ${server === seed};
    START GROUP_REPLICATION USER = 'copier', PASSWORD = 'copier'`);

describeWith(MYSQL.needs, 'a Group Replication primary', () => {
  test('is unknown without the grant, and leads only while it reaches a majority', async () => {
    const options = { settings: { 'report-host': '127.0.0.1' } };
    const cluster = await startSqlCluster(MYSQL, options, { ...options, replicaOf: undefined });
    const [primary, secondary] = cluster.servers;
    const group = randomUUID();
    for (const server of cluster.servers) await join(server, primary, group);
    const daemon = await startDaemon({ elections: [sqlElection(MYSQL, cluster, [primary])] });
    const leads = () => daemon.value('skewwatch_is_leader');

    await expect.poll(daemon.output).toContain('performance_schema.replication_group_members');
    expect(await leads()).toBeUndefined();
    await MYSQL.grant(primary, 'Group Replication');
    await expect.poll(leads).toBe(1);

    secondary.process.signal('SIGSTOP');
    await expect.poll(leads).toBe(0);
    expect(await primary.query('SELECT @@global.read_only + 0 AS readOnly')).toEqual([{ readOnly: 0 }]);
    expect(await daemon.value('skewwatch_accepts_writes')).toBe(0);

    secondary.process.signal('SIGCONT');
    await expect.poll(leads).toBe(1);
  });
});
