import { beforeAll, expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { example } from '../rig/example.ts';
import { mongoCommand, mongodb, reconfigure, startMongod, startReplicaSet, stepUp } from '../rig/mongodb.ts';
import { prometheus } from '../rig/prometheus.ts';
import { isolate, withSecondAddress } from '../rig/proxy.ts';
import { expectFailure, expectOneServer, expectPage, expectShards, watchCluster } from '../rig/quorum.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([mongodb, prometheus, openssl], 'a MongoDB replica set', () => {
  let tls;
  let members;
  let cluster;

  beforeAll(async () => {
    const ca = certificateAuthority();
    tls = { ca_file: ca.ca_file, ...ca.issue() };
    members = await startReplicaSet(3, { tls });
    cluster = await watchCluster(example('mongodb', members, tls), members);
  });

  test('is silent through a clean failover, and shows the term that the set has', async () => {
    await stepUp(members[1]);
    const next = await cluster.leader({ not: members[0] });
    expect(await cluster.value('member_term', next)).toBe((await mongoCommand(next, { replSetGetStatus: 1 })).term);
    expect(await cluster.value('accepts_writes', members[0])).toBe(0);
    await cluster.expectSilence();
  });

  test('counts two addresses of the primary once', async () => {
    await expectOneServer(example('mongodb', await withSecondAddress(members[1]), tls));
  });

  test('refuses a certificate from another CA', async () => {
    await expectFailure({ elections: [example('mongodb', members, certificateAuthority())] }, 'tls');
  });

  test('pages beside a member that was started as a standalone server', async () => {
    const stray = await startMongod('stray', { tls });
    await expectPage(example('mongodb', [...members, stray], tls));
    await stray.stop();
  });

  test('pages beside the primary of another set, unless the two are shards', async () => {
    const [other] = await startReplicaSet(1, { tls, set: 'rs1', prefix: 'other' });
    const election = example('mongodb', [members[1], other], tls);
    await expectPage(election);
    await expectShards({ ...election, sharded: true }, ['mongodb/rs0', 'mongodb/rs1']);
    await other.stop();
  });

  test('warns of an isolated primary beside its successor, and pages nobody', async () => {
    const heal = isolate(members[1], members);
    await stepUp(members[0]);
    await cluster.fires('SupersededLeader', { member: members[1].name });
    heal();
    await cluster.leader({ not: members[1] });
    await cluster.expectSilence();
  });

  test('pages for a lost quorum', async () => {
    await reconfigure(members[0], (config) => ({
      ...config,
      settings: { ...config.settings, electionTimeoutMillis: 2000 },
    }));
    for (const member of members) member.peerProxy.cut();
    await cluster.fires('NoLeader');
  });
});
