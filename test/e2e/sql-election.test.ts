import { beforeAll, expect, test } from 'vitest';
import { fakeClock } from '../rig/faketime.ts';
import { prometheus } from '../rig/prometheus.ts';
import { startProxy } from '../rig/proxy.ts';
import { FLAVOURS, sqlElection, startLeaseTable, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';
import { watchElections } from '../rig/watched.ts';

// The tests of one server follow one cluster through its day, in order.
for (const sql of FLAVOURS) {
  describeWith([...sql.needs, prometheus], `a ${sql.name} election`, () => {
    let one;
    let two;
    let clock;
    let endpoint;
    let watch;
    beforeAll(async () => {
      clock = fakeClock();
      const cluster = await startSqlCluster(sql, {}, { clock });
      [one, two] = cluster.servers;
      const store = await startLeaseTable(sql, cluster);
      await two.catchUp(one);
      endpoint = await startProxy(one.port);
      const lease = { name: 'billing', kind: 'http', normally_free: true, expected_members: 0 };
      watch = await watchElections(
        [sqlElection(sql, cluster, [one, two, endpoint]), { ...lease, store: { ...store, url: sql.url(endpoint) } }],
        { store_conflict_for: 1 },
      );
    });

    test('counts the primary once under its two addresses', async () => {
      await watch.sees('is_leader', { 'db-1': 1, 'db-2': 0, 'db-3': 1 });
      await watch.sees('accepts_writes', { 'db-1': 1, 'db-2': 0, 'db-3': 1 });
      await watch.sees('member_alias', { 'db-3': 1 });
      expect(await watch.alerts()).toEqual([]);
    });

    test("follows each server's write position", async () => {
      const before = await watch.byMember('member_write_position');
      await one.query(`INSERT INTO leases VALUES ('other', 'a', now())`);
      const further = (member) => expect.toSatisfy((position) => position > before[member]);
      await watch.sees('member_write_position', Object.fromEntries(Object.keys(before).map((m) => [m, further(m)])));
      expect(Object.keys(before)).toHaveLength(3);
    });

    test("reads a member's clock step", async () => {
      clock.set(25);
      await watch.sees('member_clock_last_step_seconds', { 'db-2': expect.closeTo(25, 0) });
    });

    test('a switchover, with an endpoint that moves, is silent', async () => {
      if (sql.kind === 'postgres') {
        await one.stop();
        one.follow(two);
        await two.promote();
        await one.start();
      } else {
        await one.query('SET GLOBAL read_only = ON');
        await two.catchUp(one);
        await two.promote();
        await one.follow(two);
      }
      endpoint.switchTo(two.port);
      await watch.sees('is_leader', { 'db-1': 0, 'db-2': 1, 'db-3': 1 });
      expect(await watch.alerts()).toEqual([]);
      expect(await watch.daemon.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
      // The endpoint's new server is 25 s ahead of its old one, and that is no step.
      expect(Object.keys(await watch.byMember('member_clock_last_step_seconds'))).toEqual(['db-2']);
    });

    test('a member that hangs is unknown, with one log line, and the others are still seen', async () => {
      endpoint.cut('blackhole');
      const timeouts = { probe: 'claim', target: 'orders-db/db-3', reason: 'timeout' };
      await expect.poll(() => watch.daemon.value('skewwatch_probe_failures_total', timeouts)).toBeGreaterThan(1);
      await watch.sees('is_leader', { 'db-1': 0, 'db-2': 1 });
      const lines = watch.daemon.output().split('\n');
      expect(lines.filter((line) => line.includes('orders-db/db-3') && line.includes('timeout'))).toHaveLength(1);
      endpoint.heal();
    });

    test('two active rows are reported', async () => {
      const rows = ['a', 'b'].map((owner) => `('billing', '${owner}', now() + interval '1' hour)`);
      await two.query(`INSERT INTO leases VALUES ${rows}`);
      await watch.sees('store_holder', { a: 1, b: 1 }, 'billing');
      expect(await watch.fires('StoreConflict')).toMatchObject([{ labels: { election: 'billing' } }]);
      expect(await watch.daemon.value('skewwatch_store_lease_remaining_seconds')).toBeGreaterThan(3000);
    });

    test('a replica promoted while the primary lives pages', async () => {
      expect(await watch.prometheus.firing('MultipleLeaders')).toEqual([]);
      await one.promote();
      expect(await watch.fires('MultipleLeaders')).toMatchObject([{ labels: { election: 'orders-db' } }]);
      expect(watch.daemon.output()).not.toContain('change-me');
    });
  });
}
