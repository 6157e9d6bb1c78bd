import { beforeAll, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { example } from '../rig/example.ts';
import { prometheus } from '../rig/prometheus.ts';
import { withSecondAddress } from '../rig/proxy.ts';
import { expectFailure, expectOneServer, expectPage, watchCluster } from '../rig/quorum.ts';
import { describeWith } from '../rig/suite.ts';
import { startZooKeeper, zookeeper } from '../rig/zookeeper.ts';

describeWith([...zookeeper, prometheus, openssl], 'a ZooKeeper ensemble', () => {
  let files;
  let servers;
  let cluster;

  beforeAll(async () => {
    const ca = certificateAuthority();
    files = { ca_file: ca.ca_file, ...ca.issue() };
    servers = await startZooKeeper(3, { tls: files, settings: ['4lw.commands.whitelist=srvr,conf'] });
    cluster = await watchCluster(example('zookeeper', servers, files), servers);
  });

  test('is silent through a clean failover, and shows the new epoch', () => cluster.restartLeaderQuietly());

  test('counts two addresses of the leader once', async () => {
    await expectOneServer(example('zookeeper', await withSecondAddress(await cluster.leader()), files));
  });

  test('refuses a certificate from another CA', async () => {
    const election = example('zookeeper', servers, { ...files, ca_file: certificateAuthority().ca_file });
    await expectFailure({ elections: [election] }, 'tls');
  });

  test('reports a paused leader, whose waking pages nobody', async () => {
    await cluster.wakeQuietly(await cluster.pauseLeader());
  });

  test('reports a lost quorum', () => cluster.killFollowers());
});

describeWith([...zookeeper, prometheus], 'standalone ZooKeeper servers, which allow only srvr', () => {
  let members;
  const election = (list) => ({ name: 'zookeeper', kind: 'zookeeper', members: list });

  beforeAll(async () => {
    const servers = [...(await startZooKeeper(1, { prefix: 'a' })), ...(await startZooKeeper(1, { prefix: 'b' }))];
    members = servers.map(({ name, url }) => ({ name, url }));
  });

  test('page when there are two', () => expectPage(election(members)));

  test('count once under two names for one address', () =>
    expectOneServer(election([members[0], { name: 'alias', url: members[0].url.replace('127.0.0.1', 'localhost') }])));
});
