import pg from 'pg';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { createLease } from '../../src/lib/lease.ts';
import { kindOf } from '../../src/systems/table.ts';
import { onStop } from '../rig/processes.ts';
import { FLAVOURS, startLeaseTable, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';

/** What Java's UUID.nameUUIDFromBytes makes of "billing". */
const BILLING = '8efdd107-5659-3e9a-98dc-3d7fee6f53ee';

for (const sql of FLAVOURS) {
  describeWith(sql.needs, `a lease table in ${sql.name}`, () => {
    let cluster;
    let db;
    let example;
    beforeAll(async () => {
      // A zone far from UTC, and no autocommit, would each trip a careless query.
      const settings = sql.either({ timezone: 'Asia/Tokyo' }, { 'default-time-zone': '+09:00' });
      cluster = await startSqlCluster(sql, { settings }, {});
      db = cluster.primary;
      example = await startLeaseTable(sql, cluster);
      await db.query(sql.either('SELECT 1', `SET GLOBAL init_connect = 'SET autocommit = 0'`));
    });
    beforeEach(() => db.query('DELETE FROM leases').then(() => {}));

    function store(settings = {}) {
      const source = kindOf('store', sql.kind).connect({ ...example, ...settings });
      onStop(() => source.close());
      return source;
    }
    const read = (settings) => {
      const source = store(settings);
      return source.holding().finally(() => source.close());
    };
    const fails = (settings, reason) => expect(read(settings)).rejects.toMatchObject({ reason });
    const hours = (count, from = 'now()') => `${from} + interval '${count}' hour`;
    const utc = sql.either(`(now() AT TIME ZONE 'UTC')`, 'UTC_TIMESTAMP(3)');
    const lease = (owner, count) => db.query(`INSERT INTO leases VALUES ('billing', ${owner}, ${hours(count)})`);
    const anHour = expect.toSatisfy((left) => left > 3400 && left <= 3601);
    const table = (name, columns) =>
      db.query(`CREATE TABLE ${name} (${columns}); GRANT SELECT ON ${name} TO skewwatch`);

    test('follows the example query from free to held to two active rows', async () => {
      const source = store();
      expect(await source.holding()).toEqual({ holders: [], missing: 'maybe_free' });
      await lease(`'old'`, -1);
      await lease('NULL', 2);
      expect(await source.holding()).toEqual({ holders: [] });
      await lease(`'b'`, 1);
      expect(await source.holding()).toEqual({ holders: ['b'], leaseLeft: anHour });
      await lease(`'b'`, 1);
      await lease(`'ä'`, 1);
      expect((await source.holding()).holders).toEqual(['b', 'ä']);
    });

    test('takes a query as people write it', async () => {
      const query = `-- who?\nWITH one AS (SELECT 'a?' AS who) SELECT who AS HOLDER, 7 AS term FROM one;\n`;
      expect(await read({ query })).toEqual({ holders: ['a?'], term: 7 });
      expect((await read({ query: `SELECT 'a' AS holder -- a note` })).holders).toEqual(['a']);
    });

    test('changes nothing, even for a user who may', async () => {
      await lease(`'a'`, 1);
      await db.query(
        sql.either(
          `CREATE FUNCTION wipe() RETURNS text LANGUAGE sql AS 'DELETE FROM leases RETURNING owner'`,
          `CREATE FUNCTION wipe() RETURNS text DETERMINISTIC BEGIN DELETE FROM leases; RETURN 'a'; END`,
        ),
      );
      await db.query(`GRANT DELETE ON leases TO skewwatch; GRANT EXECUTE ON FUNCTION wipe TO skewwatch`);
      await fails({ query: 'SELECT wipe() AS holder' }, 'read_only');
      await fails({ query: 'DELETE FROM leases' }, 'query');
      await fails({ query: 'SELECT 1) AS x ON TRUE; COMMIT; DELETE FROM leases; SELECT 1 FROM (SELECT 1' }, 'query');
      await db.query('REVOKE DELETE ON leases FROM skewwatch');
      expect(await db.query('SELECT owner FROM leases')).toEqual([{ owner: 'a' }]);
    });

    test('says what is wrong with a query', async () => {
      await fails({ query: 'SELECT owner FROM leases' }, 'malformed');
      await fails({ query: `SELECT 'a' AS holder, now() AS lease_left` }, 'malformed');
      await fails({ query: 'SELECT holder FROM leases' }, 'not_found');
      await fails({ query: 'SELECT holder FROM nowhere' }, sql.either('not_found', 'denied'));
      await fails({ query: `SELECT repeat('x', 600) AS holder` }, 'too_large');
      await db.query(`INSERT INTO leases (name) VALUES ${Array(101).fill(`('billing')`)}`);
      await fails({}, 'too_large');
    });

    test("does not trust a replica's copy", async () => {
      await cluster.replicas[0].catchUp(db);
      await fails({ url: sql.url(cluster.replicas[0]) }, 'replica');
    });

    test('gives up on a locked table, so that no sessions pile up behind it', async () => {
      const hold = sql.either(
        'BEGIN; LOCK leases; SELECT pg_sleep(100) /* holding */',
        'LOCK TABLES leases WRITE; SELECT SLEEP(100) /* holding */',
      );
      const held = db.query(hold).catch(() => {});
      const source = store();
      await expect.poll(() => source.holding().catch((error) => error.reason)).toBe('timeout');
      const sessions = sql.either(
        `SELECT pid AS id FROM pg_stat_activity WHERE wait_event = 'PgSleep'`,
        `SELECT id FROM information_schema.processlist WHERE state = 'User sleep'`,
      );
      const [{ id }] = await db.query(sessions);
      await db.query(sql.either(`SELECT pg_terminate_backend(${id})`, `KILL ${id}`));
      await held;
      expect((await source.holding()).holders).toEqual([]);
    });

    test('reads ShedLock', async () => {
      await table(
        'shedlock',
        'name varchar(64) PRIMARY KEY, lock_until timestamp(3), locked_by varchar(255), locked_at timestamp(3) NULL',
      );
      await db.query(`INSERT INTO shedlock (name, lock_until, locked_by) VALUES
        ('billing', ${hours(1, utc)}, 'a'), ('it''s done?', ${hours(-1, utc)}, 'b'), ('it''s on?', ${hours(1, utc)}, 'c')`);
      const preset = (lock) => read({ query: undefined, preset: 'shedlock', lock });
      expect(await preset('billing')).toEqual({ holders: ['a'], leaseLeft: anHour });
      expect(await preset("it's done?")).toEqual({ holders: [] });
      expect((await preset("it's on?")).holders).toEqual(['c']);
      expect(await preset("x' OR name = 'billing")).toEqual({ holders: [], missing: 'never_taken' });
    });

    test('reads Spring Integration, with and without EXPIRED_AFTER', async () => {
      const time = sql.either('timestamp', 'datetime(6)');
      const columns = `LOCK_KEY char(36), REGION varchar(100), CLIENT_ID char(36), CREATED_DATE ${time}`;
      await table('INT_LOCK', `${columns}, EXPIRED_AFTER ${time}`);
      await table('OLD_LOCK', columns);
      await db.query(`INSERT INTO INT_LOCK VALUES ('${BILLING}', 'DEFAULT', 'a', ${hours(-5, utc)}, ${hours(1, utc)}),
        ('${BILLING}', 'west', 'b', ${utc}, ${hours(1, utc)});
        INSERT INTO OLD_LOCK VALUES ('${BILLING}', 'DEFAULT', 'c', ${hours(-1, utc)})`);
      const spring = { query: undefined, preset: 'spring', lock: 'billing' };
      // A ttl that was left in the config after an upgrade of Spring must not make a held lock read as free.
      for (const ttl of [undefined, 10])
        expect(await read({ ...spring, ttl })).toMatchObject({ holders: ['a'], leaseLeft: anHour });
      expect((await read({ ...spring, lock: BILLING.toUpperCase(), region: 'west' })).holders).toEqual(['b']);
      await fails({ ...spring, table: 'OLD_LOCK' }, 'not_found');
      expect(await read({ ...spring, table: 'OLD_LOCK', ttl: 7200 })).toMatchObject({
        holders: ['c'],
        leaseLeft: anHour,
      });
      expect(await read({ ...spring, table: 'OLD_LOCK', ttl: 10 })).toMatchObject({ holders: [] });
    });

    if (sql.kind !== 'postgres') return;

    test('reads the lease of skewwatch/lease, held and released', async () => {
      const pool = new pg.Pool({ connectionString: db.url });
      const held = await createLease({ pool, name: 'billing', holder: 'a', ttl: 3600 });
      const { token } = await held.acquire();
      await db.query('GRANT SELECT ON skewwatch_lease TO skewwatch');
      const source = store({ query: undefined, preset: 'skewwatch', lock: 'billing' });
      expect(await source.holding()).toEqual({ holders: ['a'], term: token, leaseLeft: anHour });
      await held.close();
      await pool.end();
      expect(await source.holding()).toEqual({ holders: [], term: token });
    });
  });
}
