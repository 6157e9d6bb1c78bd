import { afterEach, expect, test } from 'vitest';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { stopAll, until } from '../rig/processes.ts';
import { membersOf, redis, startRedis, startSentinel } from '../rig/redis.ts';
import { POSTGRES, sqlElection, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';

// Stopping the wrong one of two primaries loses every write since the failover.

afterEach(stopAll);

const sees = (daemon, member, claim) =>
  until(async () => (await daemon.value('skewwatch_is_leader', { member })) === claim);

/** Every account of an overlap that the daemon wrote down, and so every one that a page could have carried. */
async function accounts(daemon) {
  const { records } = await (await fetch(`${daemon.url}/api/v1/events?limit=5000`)).json();
  return records.flatMap(({ event }) => (event.type === 'overlap' ? [event.overlap] : []));
}

const pageText = (daemon) =>
  until(async () => (await daemon.metrics()).all('skewwatch_overlap_age_seconds')[0]?.labels.text);

describeWith(POSTGRES.needs, 'two PostgreSQL primaries', () => {
  async function watchedPair() {
    const cluster = await startSqlCluster(POSTGRES, {}, {});
    await cluster.replicas[0].catchUp(cluster.primary);
    const daemon = await startDaemon({ elections: [sqlElection(POSTGRES, cluster, cluster.servers)] });
    await Promise.all([sees(daemon, 'db-1', 1), sees(daemon, 'db-2', 0)]);
    return { daemon, servers: cluster.servers };
  }

  test('the one that crashed and came back is stale, and the report says how much each wrote', async () => {
    const {
      daemon,
      servers: [old, standby],
    } = await watchedPair();
    await old.process.stop('SIGQUIT');
    await sees(daemon, 'db-1', undefined);
    await standby.promote();
    await standby.query('CREATE TABLE orders AS SELECT generate_series(1, 5000) AS id');
    await until(async () => (await daemon.value('skewwatch_member_leading_seconds', { member: 'db-2' })) > 1);
    await old.start();
    expect(await pageText(daemon)).toMatch(/db-1 came back .* The stale one is db-1: .* stop or fence db-1\.$/);
    await expect
      .poll(async () => new Set((await accounts(daemon)).map(({ stale }) => stale)))
      .toEqual(new Set(['db-1']));

    const [finding] = JSON.parse((await skewwatch(['report', daemon.url, '--format=json'])).stdout).findings;
    const [first, second] = finding.overlap.parties;
    expect([first.timeline, second.timeline]).toEqual([1, 2]);
    expect(second.moved).toBeGreaterThan(100_000 + first.moved);
  });

  test('after a standby was promoted by accident, it cannot be told', async () => {
    const { daemon, servers } = await watchedPair();
    await servers[1].promote();
    expect(await pageText(daemon)).toMatch(/Which one is stale cannot be told so far\..*Stop neither/);
  });
});

describeWith([redis], 'Redis with Sentinel', () => {
  async function watchedPair() {
    const a = await startRedis();
    const b = await startRedis({ replicaOf: a });
    const sentinel = await startSentinel({ primary: a, quorum: 1, downAfter: 1000 });
    await until(async () => (await sentinel.command('SENTINEL', 'REPLICAS', 'main')).flat().includes('ok'));
    const election = {
      name: 'cache',
      kind: 'redis',
      members: membersOf({ a, b }),
      sentinel: { master_name: 'main', urls: [sentinel.url] },
    };
    const daemon = await startDaemon({ elections: [election] });
    await Promise.all([sees(daemon, 'a', 1), sees(daemon, 'b', 0)]);
    await a.stop();
    await until(async () => (await daemon.value('skewwatch_member_leading_seconds', { member: 'b' })) > 1);
    return { daemon, a, b };
  }

  test('no page names the elected master when the old one starts again', async () => {
    const { daemon, a } = await watchedPair();
    await startRedis({ port: a.port });
    expect(await pageText(daemon)).toContain('The stale one is a');
    await sees(daemon, 'a', 0);
    expect(new Set((await accounts(daemon)).map(({ stale }) => stale))).toEqual(new Set(['a']));
  });

  test('the old master pages nobody if it starts again as a replica', async () => {
    const { daemon, a, b } = await watchedPair();
    await startRedis({ port: a.port, replicaOf: b });
    await sees(daemon, 'a', 0);
    await until(() => daemon.value('skewwatch_overlaps_total', { certainty: 'possible' }));
    expect(await accounts(daemon)).toEqual([]);
  });
});
