import { afterEach, beforeAll, expect, test } from 'vitest';
import { kindOf } from '../../src/systems/table.ts';
import { fakeClock } from '../rig/faketime.ts';
import { startProxy } from '../rig/proxy.ts';
import { FLAVOURS, sqlTtlStore, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';
import { watchStore } from '../rig/ttl.ts';

const HOURS = 3600;

// The tests of one server share its cluster and run in order: the first need no table, and the last ends the primary.
for (const sql of FLAVOURS) {
  describeWith(sql.needs, `expiry in ${sql.name}`, () => {
    let cluster;
    let primary;
    let replica;
    let clock;
    const watches = [];
    beforeAll(async () => {
      clock = fakeClock();
      cluster = await startSqlCluster(sql, {}, { clock });
      [primary, replica] = cluster.servers;
    });
    afterEach(async () => {
      for (const watch of watches.splice(0)) await watch.stop('SIGTERM');
      clock.set(0);
      await setZone(replica, 0);
    });

    async function watch(changes = {}, servers = cluster.servers) {
      const store = { ...sqlTtlStore(sql, cluster, servers), canary: { ttl: '1s' }, ...changes };
      watches.push(await watchStore(store));
      return watches.at(-1);
    }
    const withoutDatabase = () => cluster.servers.map((s, i) => ({ name: `db-${i + 1}`, url: sql.url(s, '') }));
    const rows = async (server = primary) => (await server.query('SELECT * FROM skewwatch_canary')).length;

    /** For new sessions. */
    async function setZone(server, hoursEast) {
      if (sql.kind === 'mysql') return server.query(`SET GLOBAL time_zone = '+0${hoursEast}:00'`);
      await server.query(`ALTER SYSTEM SET timezone = 'Etc/GMT-${hoursEast}'`);
      await server.query('SELECT pg_reload_conf()');
      await expect.poll(() => server.query('SHOW timezone')).toEqual([{ TimeZone: `Etc/GMT-${hoursEast}` }]);
    }

    async function shifts(settings) {
      const member = { name: 'a', url: sql.url(replica, ''), ...cluster.access, ...settings };
      const source = kindOf('ttl', sql.kind).connect(member);
      const { settingShift, judgingShift } = await source.clock().finally(() => source.close());
      return [settingShift, judgingShift];
    }

    test('predicts the token incident with nothing but a login, and sees the step', async () => {
      clock.set(-40);
      const store = await watch({ canary: undefined, members: withoutDatabase() });
      await store.expectSkew('db-2', { predicted: 40 });
      clock.set(25);
      await store.expectSkew('db-2', { predicted: -25 });
      await store.expectSkew('db-1', { predicted: 0 });
      await store.expectAbove('member_clock_steps_total', 'db-2', 0);
      await store.expectNothingRefused();
    });

    test("follows the application's own way of setting and judging", async () => {
      await setZone(replica, 2);
      const [zoned, bare] = sql.either(['timestamptz', 'timestamp'], ['timestamp', 'datetime']);
      const utc = sql.either(`now() AT TIME ZONE 'UTC'`, 'UTC_TIMESTAMP(6)');
      expect(await shifts({ column_type: zoned })).toEqual([0, 0]);
      expect(await shifts({ column_type: bare })).toEqual([2 * HOURS, 2 * HOURS]);
      expect(await shifts({ column_type: bare, now: utc })).toEqual([0, 0]);
      expect(await shifts({ column_type: bare, predicate: `expires_at >= ${utc} -- UTC` })).toEqual([2 * HOURS, 0]);
      const grace = `expires_at IS NULL OR expires_at + interval '30' second > current_timestamp(6)`;
      expect(await shifts({ column_type: zoned, predicate: grace })).toEqual([0, -30]);
      for (const predicate of ['expires_at < now()', 'expires_at IS NOT NULL', 'expires_at IS NULL']) {
        await expect(shifts({ predicate })).rejects.toMatchObject({ reason: 'query' });
      }
      await expect(shifts({ now: 'NULL' })).rejects.toMatchObject({ reason: 'query' });
    });

    test('a table that is denied turns off only the canaries', async () => {
      await sql.grant(primary, 'Canaries');
      await primary.query('REVOKE INSERT ON skewwatch_canary FROM skewwatch');
      await replica.catchUp(primary);
      clock.set(-3);
      const store = await watch();
      await store.expectFailure('db-1', 'ttl_write', 'denied');
      await store.expectSkew('db-2', { predicted: 3 });
      await primary.query('GRANT INSERT ON skewwatch_canary TO skewwatch');
    });

    test('clocks 50 ms apart meet the contract, and a killed daemon leaves nothing behind', async () => {
      clock.set(0.05);
      const store = await watch();
      await store.expectHealthy();
      await store.expectSkew('db-2', { predicted: -0.05, observed: -0.05, within: 0.02 });
      await store.expectNothingRefused();
      await store.expectNoLeftovers(rows);
    });

    test.each([
      ['late', -0.8],
      ['early', 0.6],
    ])('canaries prove that a replica expires %s', async (direction, offset) => {
      clock.set(offset);
      const store = await watch();
      await store.expectViolation('db-2', direction);
      await store.expectSkew('db-2', { predicted: -offset, observed: -offset });
      expect(await store.metric('violations_total', 'db-1', { direction })).toBe(0);
    });

    test('a wrong time zone is skew, so far ahead that no canary is ever served', async () => {
      await setZone(replica, 2);
      const zoneless = sql.either('timestamp', 'datetime');
      await primary.query(`CREATE TABLE local_canary (skewwatch_key varchar(64) PRIMARY KEY, expires_at ${zoneless}(6),
        unix_micros bigint); GRANT SELECT, INSERT, DELETE ON local_canary TO skewwatch`);
      await replica.catchUp(primary);
      const store = await watch({ column_type: zoneless, canary: { ttl: '1s', table: 'local_canary' } });
      await store.expectSkew('db-2', { predicted: -2 * HOURS });
      await store.expectViolation('db-2', 'early');
    });

    test("a table of the user's that is named by mistake is left alone", async () => {
      await primary.query(`CREATE TABLE sessions (id int, expires_at timestamp NULL);
        INSERT INTO sessions VALUES (1, '2001-01-01'); GRANT ALL ON sessions TO skewwatch`);
      const store = await watch({ canary: { ttl: '1s', table: 'sessions' } });
      await store.expectFailure('db-1', 'ttl_write', 'not_found');
      expect(await primary.query('SELECT id FROM sessions')).toEqual([{ id: 1 }]);
    });

    test('a replica that stops replaying is inconclusive, not early', async () => {
      const store = await watch();
      await store.canaries();
      await replica.query(sql.either('SELECT pg_wal_replay_pause()', 'STOP REPLICA SQL_THREAD'));
      await store.expectInconclusive('db-2', 'never_arrived');
      await replica.query(sql.either('SELECT pg_wal_replay_resume()', 'START REPLICA SQL_THREAD'));
      await store.canaries();
      expect(await store.metric('violations_total', 'db-2', { direction: 'early' })).toBe(0);
    });

    test('an endpoint that moves to a server with another clock raises nothing', async () => {
      clock.set(0.1);
      const endpoint = await startProxy(primary.port);
      const store = await watch({}, [primary, endpoint]);
      await store.expectQuietMove('db-2', () => endpoint.switchTo(replica.port));
    });

    if (sql.kind === 'mysql') {
      test('a predicate in whole seconds is healthy', async () => {
        await (await watch({ predicate: 'expires_at > NOW()' })).expectHealthy();
      });

      test('nothing is written to a writable replica, nor to a server that may be one', async () => {
        await replica.query('SET GLOBAL read_only = OFF');
        const store = await watch({}, [replica, primary]);
        await store.expectHealthy();
        await store.stop('SIGTERM');
        await primary.query('REVOKE /*!80000 REPLICATION CLIENT */ /*M! REPLICA MONITOR */ ON *.* FROM skewwatch');
        await replica.catchUp(primary);
        await (await watch({}, [replica, primary])).expectFailure('db-1', 'ttl_write', 'denied');
        const own = `SELECT /*!50700 @@global.gtid_executed LIKE CONCAT('%', @@server_uuid, '%') */
          /*M! @@gtid_binlog_state LIKE CONCAT('%-', @@server_id, '-%') */ AS wrote`;
        expect(await replica.query(own)).toEqual([{ wrote: 0 }]);
        expect(await primary.query(own)).toEqual([{ wrote: 1 }]);
        await watches.at(-1).stop('SIGTERM');
        await primary.query('GRANT /*!80000 REPLICATION CLIENT */ /*M! REPLICA MONITOR */ ON *.* TO skewwatch');
        await replica.catchUp(primary);
        await replica.query('SET GLOBAL read_only = ON');
      });
    }

    test('a failover in mid-measurement raises nothing, and canaries go on', async () => {
      const store = await watch();
      await store.canaries();
      await primary.stop();
      await replica.promote();
      await store.canaries(3, ['db-2']);
      await store.expectNoViolation();
    });
  });
}
