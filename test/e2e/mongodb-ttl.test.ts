import { writeFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { example } from '../rig/example.ts';
import { libfaketime } from '../rig/faketime.ts';
import {
  clockAhead,
  mongoCommand,
  mongodb7,
  prepareCanaries,
  startMongod,
  startReplicaSet,
  stepUp,
} from '../rig/mongodb.ts';
import { scratchFile } from '../rig/processes.ts';
import { isolate, startProxy } from '../rig/proxy.ts';
import { describeWith } from '../rig/suite.ts';
import { watchStore } from '../rig/ttl.ts';

const FAST_MONITOR = ['--setParameter=ttlMonitorSleepSecs=1'];
const FAST_CANARIES = { ttl_monitor_sleep: '1s', canary: { ttl: '2s' } };

describeWith([mongodb7, libfaketime, openssl], 'a MongoDB TTL index', () => {
  let files;
  let members;

  async function watch(changes = {}) {
    const store = await watchStore({ ...example('mongodb-ttl', members, files), ...FAST_CANARIES, ...changes });
    onTestFinished(async () => void (await store.stop()));
    return store;
  }

  beforeAll(async () => {
    const ca = certificateAuthority();
    files = { ca_file: ca.ca_file, password_file: scratchFile('password', 'hunter2\n') };
    const env = (index) => clockAhead([0, -0.05, 4][index]);
    members = await startReplicaSet(3, { tls: { ...files, ...ca.issue() }, args: FAST_MONITOR, env });
    await prepareCanaries(members[0], 'hunter2');
  });

  test("meets the default contract through a failover, whatever a secondary's clock says", async () => {
    const store = await watch();
    await store.expectHealthy();
    expect(await store.metric('predicted_skew_seconds', 'mongodb-3')).toBeUndefined();
    await expect.poll(() => store.metric('member_clock_offset_seconds', 'mongodb-3')).toBeCloseTo(-4, 1);
    await stepUp(members[1]);
    await store.expectHealthy();
  });

  test('needs no more than the least privileges, and leaves nothing behind after a kill', async () => {
    const store = await watch();
    await store.canaries();
    await store.expectNothingRefused();
    await store.expectNoLeftovers(async () => (await mongoCommand(members[1], { count: 'canary' }, 'skewwatch')).n);
  });

  test('is measured once a wrong password file is put right', async () => {
    const password_file = scratchFile('password', 'not-the-password');
    const store = await watch({ password_file });
    await store.expectFailure('mongodb-1', 'ttl_role', 'unauthorized');
    writeFileSync(password_file, 'hunter2');
    await store.canaries();
    expect(store.output()).not.toMatch(/not-the-password|hunter2/);
  });

  test('still gives the clocks where the canary is denied', async () => {
    const store = await watch({ canary: { ttl: '2s', collection: 'forbidden' } });
    await store.expectFailure('mongodb-2', 'ttl_write', 'unauthorized');
    await expect.poll(() => store.metric('member_clock_offset_seconds', 'mongodb-2')).toBeCloseTo(0.05, 1);
  });

  test('is late on a cut-off secondary that goes on serving', async () => {
    const store = await watch({ contract: { max_late: '3s' } });
    await store.canaries();
    const heal = isolate(members[0], members);
    await store.expectViolation('mongodb-1', 'late');
    heal();
  });

  test("is early everywhere once the primary's clock is ahead", async () => {
    await stepUp(members[2]);
    const store = await watch({ canary: { ttl: '6s' } });
    for (const { name } of members.slice(1)) {
      await store.expectViolation(name, 'early');
      await store.expectSkew(name, { observed: -3.5, within: 0.75 });
    }
  });
});

describeWith([mongodb7, libfaketime], 'standalone MongoDB servers', () => {
  let servers;
  const storeAt = (url, changes = {}) => ({
    name: 'sessions',
    kind: 'mongodb',
    ...FAST_CANARIES,
    members: [{ name: 'managed', url }],
    ...changes,
  });

  beforeAll(async () => {
    const start = (offset) => startMongod('alone', { args: FAST_MONITOR, env: clockAhead(offset) });
    servers = await Promise.all([start(0), start(-3)]);
    for (const server of servers) await prepareCanaries(server, 'unused');
  });

  test('get no canary in a collection that would never expire it', async () => {
    await mongoCommand(servers[0], { create: 'plain' }, 'skewwatch');
    const store = await watchStore(storeAt(servers[0].url, { canary: { collection: 'plain' } }));
    await store.expectFailure('managed', 'ttl_write', 'not_found');
    expect((await mongoCommand(servers[0], { count: 'plain' }, 'skewwatch')).n).toBe(0);
    await store.stop();
  });

  test('raise nothing when the address moves to another', async () => {
    const proxy = await startProxy(servers[0].port);
    const store = await watchStore(storeAt(`mongodb://${proxy.address}`));
    await store.expectQuietMove('managed', () => proxy.switchTo(servers[1].port));
  });
});
