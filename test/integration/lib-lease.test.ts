import { once } from 'node:events';
import pg from 'pg';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { hostClocks } from '../../src/lib/clock.ts';
import { createGuard, createLease, LeaseLostError, StaleTokenError } from '../../src/lib/lease.ts';
import { readClaimReply } from '../../src/systems/http/claim-reply.ts';
import { postgres, startPostgres } from '../rig/postgres.ts';
import { startProxy } from '../rig/proxy.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([postgres], 'skewwatch/lease', () => {
  let db;
  let name;
  let names = 0;
  const cleanups = [];

  beforeAll(async () => {
    db = await startPostgres();
    await db.query('CREATE TABLE writes (name text, token bigint)');
    name = 'first';
  });
  afterEach(async () => {
    await Promise.all(cleanups.splice(0).map((cleanup) => cleanup()));
    name = `it's $$ ${names++}`;
  });

  function newPool(options = {}) {
    const pool = new pg.Pool({ host: '127.0.0.1', port: db.port, user: 'postgres', database: 'postgres', ...options });
    pool.on('error', () => {});
    cleanups.push(() => pool.end());
    return pool;
  }
  /** Long enough that no stall of the test machine ends it. */
  async function newLease(options = {}) {
    const defaults = { name, ttl: 120, heartbeat: 0.05, onError: () => {} };
    const lease = await createLease({ ...defaults, pool: options.pool ?? newPool(), ...options });
    cleanups.push(lease.close);
    return lease;
  }
  const row = async () => (await db.query('SELECT * FROM skewwatch_lease WHERE name = $1', [name]))[0];
  const write = (token) => (client) => client.query('INSERT INTO writes VALUES ($1, $2)', [name, token]);
  const written = async () =>
    (await db.query('SELECT token::int FROM writes WHERE name = $1', [name])).map((r) => r.token);
  const runOut = () =>
    db.query(`UPDATE skewwatch_lease SET expires_at = now() - interval '1s' WHERE name = $1`, [name]);
  const waitingOnLock = async () => (await db.query('SELECT FROM pg_locks WHERE NOT granted')).length;
  /** Takes a lock, and gives the function that lets it go. */
  async function block(lock) {
    const client = new pg.Client(db.url);
    await client.connect();
    await client.query(`BEGIN; ${lock}`);
    const open = () => client.end();
    cleanups.push(open);
    return open;
  }
  async function beats(count) {
    for (let beat = 0; beat < count; beat++) {
      const before = (await row()).expires_at.getTime();
      await expect.poll(async () => (await row()).expires_at.getTime()).toBeGreaterThan(before);
    }
  }

  test('of several that start at once on an empty database, one leads, and each release hands over', async () => {
    const leases = await Promise.all(['a', 'b', 'c'].map((holder) => newLease({ holder })));
    const tokens = [];
    await Promise.all(
      leases.map(async (lease) => {
        const tenure = await lease.acquire();
        tokens.push(tenure.token);
        await beats(2);
        expect(leases.filter((each) => each.isLeader())).toEqual([lease]);
        expect(lease.reply()).toMatchObject({ leader: true, term: tenure.token });
        await tenure.release();
        expect(tenure.signal.reason).toMatchObject({ name: 'LeaseLostError', reason: 'released' });
      }),
    );
    expect(new Set(leases.map((lease) => readClaimReply(lease.reply()).identity)).size).toBe(3);
    expect(tokens[0] < tokens[1] && tokens[1] < tokens[2]).toBe(true);
    expect((await row()).holder).toBeNull();
  });

  test('a deleted row ends the tenure, and tokens go on rising', async () => {
    const lease = await newLease();
    const first = await lease.acquire();
    await expect(lease.acquire()).rejects.toThrow('already holds');
    await Promise.all([once(first.signal, 'abort'), db.query('DELETE FROM skewwatch_lease')]);
    expect(first.signal.reason.reason).toBe('refused');
    expect((await lease.acquire()).token).toBeGreaterThan(first.token);
    expect(first.held()).toBe(false);
  });

  test('validity counts from before the request, less the margin, and ends there however late it is noticed', async () => {
    const clock = { at: 1000, now: () => clock.at, wall: () => 0 };
    const lease = await newLease({ clock, heartbeat: 40 });
    const open = await block('LOCK skewwatch_lease');
    const acquiring = lease.acquire();
    await expect.poll(waitingOnLock).toBe(1);
    clock.at = 1030;
    await open();
    const tenure = await acquiring;
    clock.at = 1099.9;
    expect(tenure.held()).toBe(true);
    clock.at = 5000;
    expect(lease.reply().tenures).toEqual([{ start_age_seconds: 3970, end_age_seconds: 3900, term: tenure.token }]);
    await expect(tenure.transaction(write(1))).rejects.toMatchObject({ reason: 'expired' });
    expect(tenure.signal.aborted).toBe(true);
  });

  test('a holder that is cut off gives up before its successor begins', async () => {
    const proxy = await startProxy(db.port);
    const clock = await hostClocks();
    const cutOff = await newLease({ pool: newPool({ port: proxy.port }), ttl: 2 });
    const successor = await newLease();
    const tenure = await cutOff.acquire();
    proxy.cut('blackhole');
    await Promise.all([tenure.signal.aborted || once(tenure.signal, 'abort'), successor.acquire()]);
    const [before, after] = [cutOff.reply(), successor.reply()];
    const end = before.uptime_seconds - before.tenures[0].end_age_seconds;
    expect(end).toBeLessThan(after.uptime_seconds - after.tenures[0].start_age_seconds);
    expect(after.uptime_seconds).toBeLessThanOrEqual(clock.now());
    expect(tenure.signal.reason.reason).toBe('expired');
    proxy.heal();
  });

  test('a tenure outlives a reset connection, a full pool and a long transaction', async () => {
    const proxy = await startProxy(db.port);
    const errors = [];
    const pool = newPool({ port: proxy.port, max: 2 });
    const tenure = await (await newLease({ pool, onError: (error) => errors.push(error) })).acquire();
    proxy.cut('reset');
    await expect.poll(() => errors.length).toBeGreaterThan(0);
    proxy.heal();
    await beats(1);
    const result = await tenure.transaction(async (client) => {
      await write(1)(client);
      await beats(3);
      return 'done';
    });
    expect([result, tenure.held(), await written()]).toEqual(['done', true, [1]]);
  });

  test.each([
    ['has run out', async () => {}],
    ['has been taken over', async () => (await newLease()).acquire()],
  ])('a holder that still believes cannot commit once the lease %s', async (_, meanwhile) => {
    const tenure = await (await newLease({ heartbeat: 50 })).acquire();
    const transaction = tenure.transaction(async (client) => {
      await write(1)(client);
      await runOut();
      await meanwhile();
      expect(tenure.held()).toBe(true);
    });
    await expect(transaction).rejects.toBeInstanceOf(LeaseLostError);
    expect([await written(), tenure.held()]).toEqual([[], false]);
  });

  test('between the check and the commit a takeover waits, and a heartbeat does not', async () => {
    const tenure = await (await newLease()).acquire();
    const open = await block('SELECT pg_advisory_xact_lock(1)');
    // A cursor WITH HOLD is run during COMMIT, so this one stops the transaction just after its check.
    const transaction = tenure.transaction(async (client) => {
      await write(1)(client);
      await client.query('DECLARE late CURSOR WITH HOLD FOR SELECT pg_advisory_xact_lock(1)');
    });
    await expect.poll(waitingOnLock).toBe(1);
    await beats(2);
    await runOut();
    const takeover = (await newLease()).acquire().then(written);
    await expect.poll(waitingOnLock).toBeGreaterThan(1);
    await open();
    await transaction;
    expect(await takeover).toEqual([1]);
  });

  test('the server ends the transaction of a paused holder, and frees its locks', async () => {
    const tenure = await (await newLease()).acquire();
    const paused = async (client) => {
      await client.query('LOCK writes');
      await write(2)(db);
    };
    await expect(tenure.transaction(paused, { timeout: 1 })).rejects.toThrow();
    const slow = (client) => client.query('SELECT pg_sleep(100)');
    await expect(tenure.transaction(slow, { timeout: 0.5 })).rejects.toThrow();
    expect([await written(), tenure.held()]).toEqual([[2], true]);
  });

  test('work that throws, or swallows an error, is rolled back and reported', async () => {
    const tenure = await (await newLease()).acquire();
    for (const fail of [
      () => Promise.reject(new Error('no')),
      (client) => client.query('SELECT 1/0').catch(() => {}),
    ]) {
      await expect(tenure.transaction((client) => write(1)(client).then(() => fail(client)))).rejects.toThrow();
    }
    expect(await written()).toEqual([]);
  });

  test('a query that work left running cannot commit after the transaction', async () => {
    const tenure = await (await newLease()).acquire();
    const guard = await createGuard({ pool: newPool(), resource: name });
    for (const run of [tenure.transaction, (work) => guard.write(1, work)]) {
      let straggler;
      const failed = run((client) => {
        straggler = client.query('SELECT').then(() => write(1)(client));
        return Promise.all([straggler, Promise.reject(new Error('no'))]);
      });
      await expect(failed).rejects.toThrow('no');
      await expect(straggler).rejects.toThrow('the transaction has ended');
    }
    expect(await written()).toEqual([]);
  });

  test('a transaction that is cut off ends after its tenure, and gives its connection up', async () => {
    const proxy = await startProxy(db.port);
    const pool = newPool({ port: proxy.port });
    const clock = { at: 0, now: () => clock.at, wall: () => 0 };
    const tenure = await (await newLease({ pool, clock, heartbeat: 40 })).acquire();
    const work = (client) => {
      proxy.cut('blackhole');
      clock.at = 200;
      tenure.held();
      return write(1)(client);
    };
    await expect(tenure.transaction(work, { timeout: 1 })).rejects.toThrow();
    expect(pool.totalCount).toBe(1);
    proxy.heal();
  });

  test('tries that wait for a lock leave no backends behind', async () => {
    const errors = [];
    const lease = await newLease({ ttl: 1, onError: (error) => errors.push(error) });
    await block('LOCK skewwatch_lease');
    const acquiring = lease.acquire().catch(() => {});
    await expect.poll(() => errors.length).toBeGreaterThan(2);
    await Promise.all([lease.close(), acquiring]);
    await expect.poll(waitingOnLock, { timeout: 20_000 }).toBe(0);
  });

  test('an abort or a close ends the wait, and a close frees the lease', async () => {
    const [holder, waiter] = [await newLease(), await newLease()];
    await holder.acquire();
    await expect(waiter.acquire({ signal: AbortSignal.timeout(100) })).rejects.toMatchObject({ name: 'TimeoutError' });
    await Promise.all([expect(waiter.acquire()).rejects.toThrow('the lease is closed'), waiter.close()]);
    await holder.close();
    expect((await row()).holder).toBeNull();
    await expect(holder.acquire()).rejects.toThrow('the lease is closed');
  });

  test('the guard takes the same or a later token and refuses an older one', async () => {
    const guard = await createGuard({ pool: newPool(), resource: name });
    for (const token of [5, 5, 7]) await guard.write(token, write(token));
    await expect(guard.write(6, write(6))).rejects.toBeInstanceOf(StaleTokenError);
    await expect(guard.write(undefined, write(0))).rejects.toThrow('token must be an integer');
    expect(await written()).toEqual([5, 5, 7]);
  });

  test('the documented privileges are enough, and a missing one is an error, not an endless wait', async () => {
    await Promise.all([newLease(), createGuard({ pool: newPool(), resource: name })]);
    await db.query(`CREATE ROLE app LOGIN PASSWORD 'secret'`);
    const pool = newPool({ user: 'app', password: 'secret' });
    const lease = await newLease({ pool });
    await expect(lease.acquire()).rejects.toThrow('permission denied');
    await db.query('GRANT SELECT, INSERT, UPDATE ON skewwatch_lease, skewwatch_fence TO app');
    const tenure = await lease.acquire();
    const guard = await createGuard({ pool, resource: name });
    expect([await tenure.transaction(() => 1), await guard.write(tenure.token, () => 2)]).toEqual([1, 2]);
  });

  test.each([
    [{ ttl: 5000 }, 'ttl must be between'],
    [{ ttl: 5, heartbeat: 3 }, 'heartbeat must be at most'],
    [{ name: '' }, 'name must be some text'],
    [{ table: 'my leases' }, 'table must be a lower-case name'],
  ])('refuses %o', (options, message) => expect(newLease(options)).rejects.toThrow(message));

  test('refuses a pool that would have no connection left for work', async () => {
    const pool = newPool({ max: 2 });
    await newLease({ pool });
    await expect(newLease({ pool })).rejects.toThrow('must be at least 3');
  });
});
