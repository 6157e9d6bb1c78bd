import { beforeAll, expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { startDaemon } from '../rig/daemon.ts';
import { etcd, secureEtcd, startEtcd, startEtcdCluster } from '../rig/etcd.ts';
import { example } from '../rig/example.ts';
import { scratchFile } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { isolate, withSecondAddress } from '../rig/proxy.ts';
import { expectFailure, expectOneServer, expectPage, watchCluster } from '../rig/quorum.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([etcd, prometheus, openssl], 'an etcd cluster', () => {
  let files;
  let members;
  let cluster;

  beforeAll(async () => {
    const ca = certificateAuthority();
    files = { ca_file: ca.ca_file, password_file: scratchFile('password', 'hunter2\n') };
    const args = ['--election-timeout=2500', '--bcrypt-cost=4', '--pre-vote'];
    members = await startEtcdCluster(3, { tls: { ...files, ...ca.issue() }, proxied: true, args });
    await secureEtcd(members[0], 'hunter2');
    cluster = await watchCluster(example('etcd', members, files), members);
  });

  test('is silent through a clean failover, and shows the new term', async () => {
    const old = await cluster.leader();
    const term = await cluster.value('member_term', old);
    await old.restart();
    const next = await cluster.leader({ not: old });
    expect(await cluster.value('member_term', next)).toBeGreaterThan(term);
    expect(await cluster.value('member_write_position', next)).toBeGreaterThan(0);
    await cluster.expectSilence();
  });

  test('counts two addresses of the leader once', async () => {
    await expectOneServer(example('etcd', await withSecondAddress(await cluster.leader()), files));
  });

  test('refuses a certificate from another CA', async () => {
    const election = example('etcd', members, { ...files, ca_file: certificateAuthority().ca_file });
    await expectFailure({ elections: [election] }, 'tls');
  });

  test('reports a paused leader, which wakes cut off beside its successor and pages nobody', async () => {
    const old = await cluster.leader();
    old.signal('SIGSTOP');
    const heal = isolate(old, members);
    await cluster.leader({ among: members.filter((member) => member !== old) });
    await cluster.fires('LeaderUnreachable', { member: old.name });
    old.signal('SIGCONT');
    const journal = async () => (await fetch(`${cluster.daemon.url}/api/v1/events`)).json();
    await expect
      .poll(async () => (await journal()).records.map(({ event }) => event.overlap))
      .toContainEqual(expect.objectContaining({ stale: old.name, proven: true, fenced: true }));
    await cluster.leader({ not: old });
    await cluster.expectSilence();
    heal();
  });

  test('pages for a lost quorum', async () => {
    for (const member of members) member.peerProxy.cut();
    await cluster.fires('NoLeader');
  });
});

describeWith([etcd, prometheus, openssl], 'etcd servers that each lead', () => {
  const election = (servers) => ({
    name: 'etcd',
    kind: 'etcd',
    members: servers.map(({ url }, index) => ({ name: `m${index}`, url })),
  });

  test('page at once if they are of two clusters, though their terms differ', async () => {
    const servers = await Promise.all([startEtcd(), startEtcd()]);
    await servers[1].restart();
    await expectPage(election(servers));
  });

  test('page if they have the same ids, as with the default config', async () => {
    const args = ['--name=twin', '--initial-advertise-peer-urls=http://127.0.0.1:2380'];
    args.push('--initial-cluster=twin=http://127.0.0.1:2380');
    await expectPage(election([await startEtcd({ args }), await startEtcd({ args })]));
  });

  test('page after a forced new cluster, which keeps the cluster id, with an agent on each node', async () => {
    const members = await startEtcdCluster(3, { proxied: true });
    isolate(members[0], members);
    for (let term = 0; term < 4; term++) await members[0].restart('--force-new-cluster');
    const whole = election(members);
    const targets = await Promise.all(
      whole.members.map((own) => startDaemon({ elections: [{ ...whole, members: [own] }] })),
    );
    const server = await startPrometheus({ targets });
    const terms = () => server.query('count_values("term", skewwatch_member_term and skewwatch_is_leader == 1)');
    await expect.poll(terms).toHaveLength(2);
    await expect.poll(() => server.firing('MultipleLeaders'), { interval: 1000 }).toHaveLength(1);
  });

  test('are read with a client certificate where they demand one', async () => {
    const ca = certificateAuthority();
    const tls = { ca_file: ca.ca_file, ...ca.issue() };
    const server = await startEtcd({ tls, args: ['--client-cert-auth', `--trusted-ca-file=${ca.ca_file}`] });
    await expectOneServer({ ...election(await withSecondAddress(server)), tls });
  });
});
