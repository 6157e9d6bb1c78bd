import { beforeAll, expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { consul, startConsulAgent, startConsulCluster } from '../rig/consul.ts';
import { example } from '../rig/example.ts';
import { scratchFile } from '../rig/processes.ts';
import { prometheus } from '../rig/prometheus.ts';
import { withSecondAddress } from '../rig/proxy.ts';
import { expectFailure, expectOneServer, expectPage, expectShards, watchCluster } from '../rig/quorum.ts';
import { describeWith } from '../rig/suite.ts';

function credentials() {
  const ca = certificateAuthority();
  const token = crypto.randomUUID();
  const files = { ca_file: ca.ca_file, bearer_token_file: scratchFile('token', `${token}\n`) };
  return { tls: { ca_file: ca.ca_file, ...ca.issue() }, token, files };
}

describeWith([consul, prometheus, openssl], 'a Consul datacenter', () => {
  let files;
  let tls;
  let servers;
  let cluster;

  beforeAll(async () => {
    const { token, ...rest } = credentials();
    ({ files, tls } = rest);
    ({ servers } = await startConsulCluster(3, tls, { token }));
    cluster = await watchCluster(example('consul', servers, files), servers);
  });

  test('is silent through a clean failover, and shows the new term', () => cluster.restartLeaderQuietly());

  test('counts two addresses of the leader once', async () => {
    await expectOneServer(example('consul', await withSecondAddress(await cluster.leader()), files));
  });

  test('says why it cannot be read with a wrong token, and never logs the token', async () => {
    const bearer_token_file = scratchFile('token', 'not-the-token');
    const election = example('consul', servers, { ...files, bearer_token_file });
    expect(await expectFailure({ elections: [election] }, 'unauthorized')).not.toContain('not-the-token');
  });

  test('does not take a client agent for a follower', async () => {
    const agent = await startConsulAgent('client', tls, { acl: { enabled: false } });
    await expectFailure({ elections: [example('consul', [agent], files)] }, 'not_member');
    await agent.stop();
  });

  test('reports a paused leader, whose waking pages nobody', async () => {
    await cluster.wakeQuietly(await cluster.pauseLeader());
  });

  test('reports a lost quorum', () => cluster.killFollowers());
});

describeWith([consul, prometheus, openssl], 'Consul servers that each bootstrapped', () => {
  let files;
  let first;
  let second;
  let abroad;

  beforeAll(async () => {
    const { tls, token, ...rest } = credentials();
    ({ files } = rest);
    const alone = async (prefix, datacenter) =>
      (await startConsulCluster(1, tls, { token, prefix, datacenter })).servers[0];
    [first, second, abroad] = await Promise.all([alone('a', 'eu'), alone('b', 'eu'), alone('c', 'us')]);
  });

  test('page in one datacenter', () => expectPage(example('consul', [first, second], files)));

  test('are one election for each datacenter if federated', () =>
    expectShards({ ...example('consul', [first, abroad], files), federated: true }, ['consul/eu', 'consul/us']));
});
