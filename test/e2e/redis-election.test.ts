import { readFileSync } from 'node:fs';
import { afterEach, expect, it, vi } from 'vitest';
import { parse } from 'yaml';
import { stopAll } from '../rig/processes.ts';
import { prometheus } from '../rig/prometheus.ts';
import { startProxy } from '../rig/proxy.ts';
import { leastPrivileges, membersOf, redis, startCluster, startRedis, startSentinel, valkey } from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';
import { watchElections } from '../rig/watched.ts';

vi.stubEnv('REDIS_PASSWORD', 'secret');
vi.stubEnv('SENTINEL_PASSWORD', 'other');
const example = (file) =>
  parse(readFileSync(new URL(`../../docs/examples/${file}`, import.meta.url), 'utf8')).elections[0];
const config = [leastPrivileges(['Election'])];
const sentinelOf = (primary, options = {}) =>
  startSentinel({ primary, quorum: 1, config: [leastPrivileges(['Sentinel'], 'other')], ...options });

function withSentinels(sentinels, servers = {}) {
  const election = example('redis.yml');
  return {
    ...election,
    members: membersOf(servers),
    sentinel: { ...election.sentinel, urls: sentinels.map(({ url }) => url) },
  };
}

/** Returns once `b` has been promoted over the live master `a`. */
async function failOverByHand(bundle, ...options) {
  const a = await startRedis({ config, bundle });
  const b = await startRedis({ config, bundle, replicaOf: a });
  const sentinel = await sentinelOf(a, { bundle });
  const watched = await watchElections([withSentinels([sentinel], { a, b })]);
  await watched.sees('is_leader', { a: 1, b: 0 });
  await sentinel.until(() => sentinel.command('SENTINEL', 'FAILOVER', 'main', ...options));
  await b.until(async () => (await b.command('ROLE'))[0] === 'master');
  return { a, b, watched };
}

afterEach(stopAll);

describeWith([redis, valkey, prometheus], 'a Redis election', () => {
  it('stays silent through a rolling restart, with the members that Sentinel supplies', async () => {
    const a = await startRedis({ config });
    const b = await startRedis({ config, replicaOf: a });
    const [first, second] = [a, b].map(({ port }) => `127.0.0.1:${port}`);
    const watched = await watchElections([withSentinels([await sentinelOf(a)])]);
    await watched.sees('is_leader', { [first]: 1, [second]: 0 });
    await watched.sees('accepts_writes', { [first]: 1, [second]: 0 });
    await watched.sees('store_holder', { [first]: 1 });
    await a.stop();
    await watched.sees('is_leader', { [second]: 1 });
    await watched.sees('store_holder', { [second]: 1 });
    await startRedis({ config, port: a.port, replicaOf: b });
    await watched.sees('is_leader', { [first]: 0, [second]: 1 });
    expect(await watched.daemon.value('skewwatch_store_term')).toBeGreaterThan(0);
    expect(Math.abs((await watched.byMember('member_clock_offset_seconds'))[second])).toBeLessThan(0.5);
    expect(await watched.alerts()).toEqual([]);
  });

  it('stays silent through FAILOVER on Valkey, and counts two addresses of one server once', async () => {
    const a = await startRedis({ config, bundle: valkey });
    const b = await startRedis({ config, bundle: valkey, replicaOf: a });
    const again = { url: `redis://${(await startProxy(b.port)).address}` };
    const watched = await watchElections([{ ...withSentinels([], { a, b, again }), sentinel: undefined }]);
    await expect.poll(() => watched.byMember('is_leader')).toMatchObject({ a: 1 });
    await a.until(() => a.command('FAILOVER'));
    await expect
      .poll(
        async () =>
          Object.values(await watched.byMember('is_leader')).includes(1) && (await watched.byMember('is_leader')).a,
      )
      .toBe(0);
    expect(await watched.alerts()).toEqual([]);
  });

  it('reports a master that is cut off from Sentinel and its replica', async () => {
    const a = await startRedis({ config });
    const route = await startProxy(a.port);
    const b = await startRedis({ config, replicaOf: route });
    const sentinel = await sentinelOf(route);
    const named = { url: `redis://localhost:${b.port}` };
    const watched = await watchElections([withSentinels([sentinel], { a, b: named })]);
    await sentinel.until(async () => (await sentinel.command('SENTINEL', 'REPLICAS', 'main')).flat().includes('ok'));
    route.cut();
    await watched.sees('store_holder', { b: 1 });
    await watched.fires('MultipleLeaders');
    await watched.sees('accepts_writes', { a: 1, b: 1 });
    await watched.sees('member_stale', { a: 1, b: 0 });
  });

  it('reports a SENTINEL FAILOVER of a live master, which goes on taking writes that are then lost', async () => {
    const { a, b, watched } = await failOverByHand(redis);
    expect(await a.command('SET', 'late', '1')).toBe('OK');
    await watched.fires('MultipleLeaders');
    await watched.sees('is_leader', { a: 0, b: 1 });
    await a.until(async () => (await a.command('ROLE'))[3] === 'connected');
    expect([await a.command('GET', 'late'), await b.command('GET', 'late')]).toEqual([null, null]);
  });

  it("stays silent through Valkey's coordinated SENTINEL FAILOVER", async () => {
    const { watched } = await failOverByHand(valkey, 'COORDINATED');
    await watched.sees('is_leader', { a: 0, b: 1 });
    await watched.sees('store_holder', { b: 1 });
    expect(await watched.alerts()).toEqual([]);
  });

  it('reports a master that no Sentinel knows, though one Sentinel hangs', async () => {
    const [a, stray] = await Promise.all([startRedis({ config }), startRedis({ config })]);
    const sentinels = await Promise.all([sentinelOf(a), sentinelOf(a)]);
    sentinels[0].signal('SIGSTOP');
    const watched = await watchElections([withSentinels(sentinels, { a, stray })]);
    await watched.fires('MultipleLeaders');
    await watched.sees('member_stale', { a: 0, stray: 1 });
  });

  it('reports Sentinels that disagree', async () => {
    const [a, b] = await Promise.all([startRedis({ config }), startRedis({ config })]);
    const sentinels = await Promise.all([sentinelOf(a), sentinelOf(b)]);
    const watched = await watchElections([withSentinels(sentinels, { a, b })], { store_conflict_for: 1 });
    await watched.sees('store_holder', { a: 1, b: 1 });
    await watched.fires('StoreConflict');
  });

  it('knows that a master with too few replicas takes no writes', async () => {
    const a = await startRedis({ config: [...config, 'min-replicas-to-write 1'] });
    const watched = await watchElections([{ ...withSentinels([], { a }), sentinel: undefined }]);
    await watched.sees('is_leader', { a: 1 });
    await watched.sees('accepts_writes', { a: 0 });
  });

  it('watches each Cluster shard apart: a failover is silent, and a takeover behind a partition is not', async () => {
    const node = { config: [leastPrivileges(['Election', 'Cluster election']), 'cluster-require-full-coverage no'] };
    const [[a1, a2], [b1, b2]] = await startCluster([
      [node, node],
      [node, node],
    ]);
    const watched = await watchElections([{ ...example('redis-cluster.yml'), members: membersOf({ a1, a2, b1, b2 }) }]);
    await watched.sees('is_leader', { a1: 1, a2: 0 }, 'cache/slot-0');
    await watched.sees('is_leader', { b1: 1, b2: 0 }, 'cache/slot-8192');
    await b1.until(async () => (await b1.command('CLUSTER', 'REPLICAS', a1.id)).length > 0);
    await a2.until(async () => {
      await a2.command('CLUSTER', 'FAILOVER').catch(() => {});
      return (await a2.command('ROLE'))[0] === 'master';
    });
    await watched.sees('is_leader', { a1: 0, a2: 1 }, 'cache/slot-0');
    expect(await watched.alerts()).toEqual([]);

    // A node ignores those that it has forgotten, so b1 never hears of the takeover.
    for (const other of [a1, a2, b2]) await b1.command('CLUSTER', 'FORGET', other.id);
    await b2.command('CLUSTER', 'FAILOVER', 'TAKEOVER');
    const alerts = await watched.fires('MultipleLeaders');
    expect(alerts.map(({ labels }) => labels.election)).toEqual(['cache/slot-8192']);
  });
});
