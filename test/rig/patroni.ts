import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { etcd } from './etcd.ts';
import { debian } from './packages.ts';
import { POSTGRES_SETTINGS, postgres, postgresPrograms, postgresQuery } from './postgres.ts';
import { freePort, onStop } from './processes.ts';
import { unprivileged } from './unprivileged.ts';

export const patroni = debian('patroni', 'python3-etcd');

export const patroniNeeds = [patroni, postgres, etcd];

/** The machine's own Python if it has one, and else the one that came with the bundle. */
const PATH = `${patroni.root}/usr/bin:/usr/bin:/bin`;

/**
 * One Patroni and its PostgreSQL, up and running. `dcs` is an etcd. `standbyOf` is the member that a
 * new standby cluster follows. `tls` has `cert_file`, `key_file` and `ca_file`, and makes clients show a certificate.
 */
export async function startPatroni({ name, dcs, scope = 'orders', standbyOf, tls }) {
  const user = await unprivileged([patroni, postgres]);
  const [port, postgresPort] = [await freePort(), await freePort()];
  const at = (listening) => ({ listen: `127.0.0.1:${listening}`, connect_address: `127.0.0.1:${listening}` });
  const config = {
    scope,
    name,
    restapi: {
      ...at(port),
      ...(tls && {
        certfile: user.own(tls.cert_file),
        keyfile: user.own(tls.key_file),
        cafile: user.own(tls.ca_file),
        verify_client: 'required',
      }),
    },
    // With use_proxies it keeps to this address, and does not ask etcd for others.
    etcd3: { hosts: `127.0.0.1:${dcs.port}`, use_proxies: true },
    watchdog: { mode: 'off' },
    bootstrap: {
      dcs: {
        // No lock runs out by itself, however slow the machine.
        ttl: 300,
        loop_wait: 1,
        retry_timeout: 120,
        ...(standbyOf && { standby_cluster: { host: '127.0.0.1', port: standbyOf.postgresPort } }),
      },
      initdb: ['no-sync', { 'wal-segsize': '1' }, { auth: 'trust' }],
    },
    postgresql: {
      ...at(postgresPort),
      data_dir: join(user.home, 'data'),
      bin_dir: user.moved(postgresPrograms),
      pgpass: join(user.home, 'pgpass'),
      authentication: { superuser: { username: 'postgres' }, replication: { username: 'copier' } },
      parameters: POSTGRES_SETTINGS,
      basebackup: ['no-sync', { checkpoint: 'fast' }],
    },
  };
  const file = join(user.home, 'patroni.yml');
  writeFileSync(file, stringify(config));
  const running = user.start('/usr/bin/env', ['python3', '-m', 'patroni', file], {
    PATH,
    PYTHONPATH: `${patroni.root}/usr/lib/python3/dist-packages`,
    PYTHONDONTWRITEBYTECODE: '1',
    LD_LIBRARY_PATH: `${patroni.env.LD_LIBRARY_PATH}:${postgres.env.LD_LIBRARY_PATH}`,
  });
  const query = (text) => postgresQuery(postgresPort, text);
  onStop(async () => {
    await running.stop();
    // Patroni puts PostgreSQL in a session of its own.
    const stop = ['stop', '-m', 'immediate', '-D', config.postgresql.data_dir];
    await user.start(join(postgresPrograms, 'pg_ctl'), stop, postgres.env).exited;
  });
  await running.until(() => /no action\. I am/.test(running.output()));
  const postmaster = () => Number.parseInt(readFileSync(join(user.home, 'data/postmaster.pid'), 'utf8'), 10);
  return {
    ...running,
    postmaster,
    name,
    port,
    postgresPort,
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    query,
  };
}
