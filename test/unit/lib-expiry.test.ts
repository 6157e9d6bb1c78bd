import { createServer } from 'node:http';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { decide, fixDeadline, followDaemonClock } from '../../src/lib/expiry.ts';
import { listen, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const T = 1_800_000_000;
const ASK = { serve: 'ask-authority', purge: 'ask-authority' };
const RUNS = { seed: 7, numRuns: 5000 };

// Multiples of 1/4 are exact in binary, and few enough that the boundaries are hit.
const quarters = (min, max) => fc.integer({ min: min * 4, max: max * 4 }).map((n) => n / 4);
const clocks = quarters(0, 5).chain((errorBound) =>
  quarters(-errorBound, errorBound).map((error) => (trueTime) => ({ now: trueTime + error, errorBound })),
);

describe('for any clock error inside the bound', () => {
  const holds = async (contract, check) =>
    await fc.assert(
      fc.property(clocks, clocks, quarters(0, 60), (authority, replica, age) => {
        const deadline = fixDeadline(30, contract, authority(T));
        const decision = decide({ deadline, fresh: true }, contract, replica(T + age));
        check(decision, age - 30, T + age - deadline);
      }),
      RUNS,
    );

  test('never-early is never early, and does end', () =>
    holds('never-early', ({ serve, purge }, pastLifetime) => {
      if (pastLifetime < 0) expect({ serve, purge }).toEqual({ serve: 'yes', purge: 'no' });
      if (pastLifetime >= 20) expect({ serve, purge }).toEqual({ serve: 'no', purge: 'yes' });
    }));

  test('never-late is never late, does serve, and purges nothing before its deadline', () =>
    holds('never-late', ({ serve, purge }, pastLifetime, pastDeadline) => {
      if (pastLifetime >= 0) expect(serve).toBe('no');
      if (pastLifetime < -20) expect(serve).toBe('yes');
      if (pastDeadline < 0) expect(purge).toBe('no');
    }));

  test('a bounded contract is kept, and the authority is asked only if the bound is too wide for it', async () =>
    await fc.assert(
      fc.property(clocks, quarters(0, 4), quarters(0, 4), quarters(-12, 12), (replica, maxEarly, maxLate, past) => {
        const time = replica(T + past);
        const { serve, purge } = decide({ deadline: T, fresh: true }, { maxEarly, maxLate }, time);
        if (serve === 'yes') expect(past).toBeLessThan(maxLate);
        if (serve === 'no') expect(past).toBeGreaterThanOrEqual(-maxEarly);
        if (serve === 'ask-authority') expect(2 * time.errorBound).toBeGreaterThan(maxEarly + maxLate);
        if (purge === 'yes') expect([past >= 0, serve]).toEqual([true, 'no']);
      }),
      RUNS,
    ));
});

describe('decide', () => {
  const live = { deadline: T + 900, fresh: true };

  test('a tombstone wins over any clock', () => {
    const revoked = { ...live, fresh: false, tombstone: true };
    expect(decide(revoked, 'never-early', { now: 0 })).toEqual({ serve: 'no', purge: 'yes' });
  });

  test.each([undefined, null, Number.NaN, -1, Number.POSITIVE_INFINITY])('a bound of %s is unknown', (errorBound) => {
    expect(decide(live, 'never-late', { now: T, errorBound })).toEqual(ASK);
  });

  test.each([false, undefined])('a replica whose freshness is %s asks, before and after the deadline', (fresh) => {
    for (const now of [T, T + 9000])
      expect(decide({ ...live, fresh }, 'never-late', { now, errorBound: 0 })).toEqual(ASK);
  });

  test('refuses milliseconds and contracts that say nothing', () => {
    const time = { now: T, errorBound: 0 };
    expect(() => decide({ ...live, deadline: T * 1000 }, 'never-late', time)).toThrow(
      'deadline must be in Unix seconds',
    );
    expect(() => decide(live, 'never-late', { ...time, now: T * 1000 })).toThrow('now must be in Unix seconds');
    for (const contract of ['never_late', {}, { max_late: 0 }, { maxLate: -1 }, undefined]) {
      expect(() => decide(live, contract, time)).toThrow('contract must be');
    }
  });
});

describe('followDaemonClock', () => {
  const VERDICT = `skewwatch_clock_offset_seconds 40\nskewwatch_clock_error_bound_seconds 0.25\nskewwatch_clock_time_seconds ${T}\n`;

  async function follow() {
    const world = { at: 100, wall: T, status: 200, body: VERDICT, errors: [] };
    const port = await listen(createServer((_, response) => response.writeHead(world.status).end(world.body)));
    const clock = await followDaemonClock({
      url: `http://127.0.0.1:${port}/metrics`,
      interval: 0.02,
      maxAge: 30,
      clock: { now: () => world.at, wall: () => world.wall },
      onError: (error) => world.errors.push(error.message),
    });
    return { world, clock };
  }

  test('with the daemon gone the bound grows, ignores a step, and then is unknown', async () => {
    const { world, clock } = await follow();
    expect(clock.read()).toEqual({ now: T + 40, errorBound: 0.25 });
    world.status = 503;
    await expect.poll(() => world.errors[0]).toContain('HTTP 503');
    Object.assign(world, { at: 111, wall: T - 3600 });
    expect(clock.read()).toEqual({ now: T + 51, errorBound: 1.25 });
    world.at = 131;
    expect(clock.read()).toEqual({ now: T - 3600 });
    clock.close();
  });

  test('a bound that the daemon withdraws is unknown at once', async () => {
    const { world, clock } = await follow();
    world.body = `skewwatch_clock_time_seconds ${T}\n`;
    await expect.poll(() => world.errors[0]).toContain('cannot bound');
    expect(clock.read().errorBound).toBeUndefined();
    clock.close();
  });
});
