import * as fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { radius } from '../../src/core/bracket.ts';
import { ttlFindings } from '../../src/ttl/verdict.ts';
import { simulate } from './ttl-world.ts';

afterEach(() => vi.useRealTimers());

const RUNS = { seed: 7, numRuns: 25 };
const seconds = (min, max) => fc.integer({ min: min * 1000, max: max * 1000 }).map((ms) => ms / 1000);
const delays = fc.array(seconds(0, 0.15), { minLength: 1, maxLength: 7 }).map((list) => {
  let turn = 0;
  return () => list[turn++ % list.length];
});
const contains = ({ lo, hi }, value) => lo <= value + 1e-9 && value - 1e-9 <= hi;
const NO_CLOCKS = { kind: { deadlineClock: 'none' } };

describe('brackets', () => {
  test('hold the true skew, whatever the network and the replication lag', async () =>
    await fc.assert(
      fc.asyncProperty(seconds(-12, 6), seconds(0, 2), delays, async (offset, lag, delay) => {
        const world = simulate({ a: {}, b: { offset, lag } }, { delay, rows: true });
        await world.run(50);
        const { predicted, observed } = world.status('b');
        expect(contains(predicted, -offset)).toBe(true);
        expect(contains(observed, -offset)).toBe(true);
      }),
      RUNS,
    ));

  test.each([
    ['with a prediction', {}],
    ['with none', NO_CLOCKS],
  ])('are tight after few reads, %s', async (_, options) => {
    const b = { offset: 3.217 };
    const world = simulate({ a: {}, b }, options);
    await world.run(100);
    expect(world.metric('observed_skew_seconds', { member: 'b' })).toBeCloseTo(-3.217, 2);
    expect(radius(world.status('b').observed)).toBeLessThan(0.012);
    expect(b.reads / world.metric('canaries_total', { member: 'b' })).toBeLessThan(40);
  });
});

describe('a healthy store', () => {
  const mishap = fc.record({
    after: seconds(0, 12),
    what: fc.constantFrom('stall', 'down', 'lag'),
    size: seconds(0, 30),
  });

  test('is never in violation, through stalls, outages and lag', async () =>
    await fc.assert(
      fc.asyncProperty(fc.array(mishap, { maxLength: 4 }), delays, async (mishaps, delay) => {
        const b = { offset: 0.05 };
        const world = simulate({ a: {}, b }, { delay });
        for (const { after, what, size } of mishaps) {
          await world.run(after);
          if (what === 'stall') world.stall(size);
          else if (what === 'lag') b.lag = Math.min(size, b.lag ?? size);
          b.down = what === 'down';
        }
        await world.run(30);
        expect(world.metric('canaries_total', { member: 'a' })).toBeGreaterThan(0);
        expect(world.events('violation')).toEqual([]);
      }),
      RUNS,
    ));

  test.each([
    ['with clocks', {}],
    ['with none', NO_CLOCKS],
  ])('is not blamed for a freeze of the observer, %s', async (_, options) => {
    const world = simulate({ a: {}, b: {} }, options);
    await world.run(22);
    world.freeze(4);
    await world.run(30);
    expect(world.events('violation')).toEqual([]);
    expect(world.metric('inconclusive_total', { member: 'b', reason: 'observer_clock' })).toBeGreaterThan(0);
    expect(world.status('b').verdict).toBe('met');
  });

  test.each([
    ['freeze', 6],
    ['freeze', 90],
    ['stall', 6],
  ])('is not blamed for a flush 2 s after a %s of %d s', async (pause, seconds) => {
    const blamed = [];
    for (let start = 20; start < 25; start += 0.25) {
      const world = simulate({ a: {}, b: { delay: 0.02 } }, { config: { canary: { ttl: 5, interval: 1.3 } } });
      await world.run(start);
      world[pause](seconds);
      await world.run(2);
      world.flush();
      await world.run(12);
      if (world.events('violation').length > 0) blamed.push(start);
    }
    expect(blamed).toEqual([]);
  });

  test('is not blamed while the observer is slewed, and is measured again after', async () => {
    const world = simulate({ a: {}, b: {} });
    await world.run(22);
    world.emit({ type: 'slew', ongoing: true });
    world.emit({ type: 'suspend' });
    for (let second = 0; second < 60; second++) {
      await world.run(1);
      world.freeze(-1 / 12);
    }
    world.emit({ type: 'slew' });
    expect(world.status('b')).toMatchObject({ verdict: 'unknown', inconclusive: 'observer_clock' });
    await world.run(30);
    expect(world.events('violation')).toEqual([]);
    expect(world.status('b').verdict).toBe('met');
  });

  test('is not blamed for a slew that began before a reload, nor distrusted for one that has ended', async () => {
    const world = simulate({ a: {}, b: {} });
    world.emit({ type: 'slew', ongoing: true });
    await world.replaceWatcher();
    for (let second = 0; second < 30; second++) {
      await world.run(1);
      world.freeze(-1 / 12);
    }
    expect(world.events('violation')).toEqual([]);
    world.emit({ type: 'slew' });
    await world.replaceWatcher();
    await world.run(30);
    expect(world.status('b').verdict).toBe('met');
  });

  test('is not blamed for a freeze while one clock has been read again and the other not', async () => {
    for (let start = 20; start < 25; start += 0.25) {
      const world = simulate({ a: { delay: 0.15 }, b: {} });
      await world.run(start);
      world.freeze(20);
      await world.run(5);
      expect(world.events('violation'), `frozen at ${start} s`).toEqual([]);
    }
  });

  test('is not blamed for a freeze that adds to a skew which the contract allows', async () => {
    const world = simulate({ a: {}, b: { offset: 1.9 } }, { config: { contract: { max_early: 2 } } });
    await world.run(22);
    world.freeze(2);
    await world.run(30);
    expect(world.events('violation')).toEqual([]);
  });

  test('behind a proxy on loopback is not blamed for a freeze, if the config names its host', async () => {
    const world = simulate({ a: { endpoint: { url: 'sim://127.0.0.1', host: 'db-1' } } });
    await world.run(22);
    world.freeze(4);
    await world.run(30);
    expect(world.events('violation')).toEqual([]);
  });

  test('is not blamed for a flush between a canary and its control', async () => {
    const a = {};
    const world = simulate({ a, b: {} });
    await world.run(22);
    a.beforeWrite = (key) => key.endsWith('-c') && world.flush();
    await world.run(5);
    a.beforeWrite = undefined;
    await world.run(30);
    expect(world.events('violation')).toEqual([]);
    expect(world.metric('inconclusive_total', { member: 'b', reason: 'unconfirmed' })).toBe(1);
  });

  test.each([
    ['drops a replica', ['a'], undefined],
    ['changes the writer', ['a', 'b'], { password: 'new' }],
  ])('is left no rows by a reload that %s', async (_, names, endpoint) => {
    const a = {};
    const world = simulate({ a, b: {} }, { rows: true });
    await world.run(22);
    a.endpoint = endpoint;
    expect(world.keepMembers(names)).toBe(true);
    await world.run(40);
    expect(world.stored(22)).toBe(0);
  });
});

describe('a fault', () => {
  test('canaries that can no longer be read do not hide it', async () => {
    const b = {};
    const world = simulate({ a: {}, b });
    await world.run(22);
    b.failsBefore = world.time();
    await world.run(30);
    b.offset = 3;
    await world.run(30);
    expect(world.status('b')).toMatchObject({ direction: 'early' });
    expect(world.metric('observed_skew_seconds', { member: 'b' })).toBeCloseTo(-3, 1);
    expect(world.metric('inconclusive_total', { member: 'b', reason: 'unreachable' })).toBe(2);
  });

  test('a forward step of the writer is early, since the replica shows that the observer ran true', async () => {
    const a = {};
    const world = simulate({ a, b: {} });
    await world.run(22);
    a.offset = 6;
    await world.run(2);
    expect(world.metric('violations_total', { member: 'a', direction: 'early' })).toBeGreaterThan(0);
    expect(world.events('store_step')).toMatchObject([{ member: 'a', size: expect.closeTo(6, 1) }]);
  });

  test('a member that never serves a canary is early, though no clock says why', async () => {
    const world = simulate({ a: {}, b: { offset: 12 } }, NO_CLOCKS);
    await world.run(12);
    expect(world.status('b')).toMatchObject({ direction: 'early', observedAtLeast: true });
  });

  test('a canary that never goes is overdue, counted once, and piles up no work', async () => {
    const b = { neverExpires: true };
    const world = simulate({ a: {}, b }, { rows: true });
    await world.run(600);
    const [readsBefore, storedBefore] = [b.reads, world.stored()];
    await world.run(600);
    expect(world.status('b')).toMatchObject({
      verdict: 'violated',
      direction: 'late',
      overdue: expect.closeTo(1189, -1),
    });
    expect(world.metric('last_violation_age_seconds', { member: 'b', direction: 'late' })).toBeLessThan(2);
    const events = world.events('violation');
    const canaries = new Set(events.map(({ canary }) => canary)).size;
    expect(events.length - canaries).toBeLessThan(60);
    expect(world.metric('violations_total', { member: 'b', direction: 'late' })).toBe(canaries);
    expect(b.reads - readsBefore).toBeLessThan(readsBefore * 1.1);
    expect(world.stored()).toBeLessThanOrEqual(storedBefore + 2);
  });

  test('a member that gets no canaries goes blind, and its old skew is dropped', async () => {
    const b = {};
    const world = simulate({ a: {}, b });
    await world.run(30);
    const blind = () => world.metric('blind_seconds', { member: 'b', measurement: 'observed' });
    expect(blind()).toBe(0);
    b.cutAt = world.time();
    await world.run(1000);
    expect(blind()).toBeGreaterThan(950);
    expect(world.status('b')).toMatchObject({ verdict: 'unknown', observed: undefined, inconclusive: 'never_arrived' });
    expect(world.events('missed_deletion').length).toBeGreaterThan(0);
  });

  test('a store goes blind while its discovery finds no member', async () => {
    let found;
    const discover = () => ({ list: async () => found ?? Promise.reject(new Error('down')), close() {} });
    const world = simulate({ a: {} }, { kind: { discover }, config: { members: [] } });
    const blind = () => world.metric('blind_seconds', { member: '(discovery)' });
    await world.run(400);
    expect(blind()).toBe(400);
    found = [{ name: 'a', url: 'sim://a.example.net' }];
    await world.run(10);
    expect(blind()).toBeUndefined();
  });

  test('a prediction is told once as it leaves the contract, and once as it returns', async () => {
    const b = { offset: -40 };
    const world = simulate({ a: {}, b }, { config: { canary: undefined } });
    await world.run(0.1);
    expect(world.status('b')).toMatchObject({ verdict: 'violated', direction: 'late' });
    await world.run(20);
    b.offset = 0;
    await world.run(20);
    const told = world.events('prediction').filter(({ member }) => member === 'b');
    expect(told.map(({ direction }) => direction)).toEqual(['late', undefined]);
  });

  test('a prediction is told again as it grows, and is withdrawn with its member', async () => {
    const b = { offset: -1 };
    const world = simulate({ a: {}, b }, { config: { canary: undefined } });
    await world.run(20);
    b.offset = -40;
    await world.run(20);
    world.keepMembers(['a']);
    expect(world.events('prediction').filter(({ member }) => member === 'b')).toMatchObject([
      { direction: 'late', skew: { lo: expect.closeTo(1, 1) } },
      { direction: 'late', skew: { lo: expect.closeTo(40, 1) } },
      { retired: true },
    ]);
  });

  test('an overdue replica is sized by its oldest canary: in the alert, the journal and check', async () => {
    const world = simulate({ a: {}, b: { neverExpires: true } });
    await world.run(99);
    expect(world.metric('last_violation_skew_seconds', { member: 'b', direction: 'late' })).toBeGreaterThan(87);
    expect(Math.max(...world.events('violation').map(({ skew }) => skew.lo))).toBeGreaterThan(79);
    expect([...ttlFindings(world.storeStatus(), new Set())]).toMatchObject([
      { level: 'critical', headline: expect.stringMatching(/^it served a canary at least 8[78][.\d]* s past/) },
    ]);
  });

  test("one that is further ahead than a canary's lifetime is sized by its clock", async () => {
    const world = simulate({ a: {}, b: { offset: 25 } }, { config: { canary: { ttl: 5 } } });
    await world.run(20);
    expect(world.metric('last_violation_skew_seconds', { member: 'b', direction: 'early' })).toBeCloseTo(-25, 1);
    expect([...ttlFindings(world.storeStatus(), new Set())][0].headline).toContain('records expire 25 s early');
  });

  test('a store that only canaries can measure is not called healthy while they show a violation', async () => {
    const world = simulate({ a: {}, b: { offset: 3 } }, NO_CLOCKS);
    await world.run(30);
    expect([...ttlFindings(world.storeStatus(), new Set())]).toMatchObject([
      { level: 'critical', code: 'expires_early' },
    ]);
  });

  test.each([
    [{ max_early: 0 }, ['early']],
    [{ max_late: 0 }, ['late']],
    [{ max_early: 2, max_late: 2, tolerance: 1.5 }, []],
    [{ tolerance: 1 }, ['early', 'late']],
  ])('3 s each way breaks %o in the directions %o', async (contract, directions) => {
    const world = simulate({ a: {}, fast: { offset: 3 }, slow: { offset: -3 } }, { config: { contract } });
    await world.run(30);
    expect([...new Set(world.events('violation').map(({ direction }) => direction))]).toEqual(directions);
  });

  test('rows that cannot be deleted stop being written', async () => {
    const world = simulate({ a: { deniesDelete: true } }, { rows: true });
    await world.run(1500);
    expect(world.stored()).toBe(256);
  });
});

describe('tokens', () => {
  test('a validator that is behind is both late and refuses fresh tokens', async () => {
    const world = simulate({ issuer: {}, slow: { offset: -40 } }, { tokens: true });
    await world.run(120);
    expect(world.metric('observed_skew_seconds', { member: 'slow' })).toBeCloseTo(40, 1);
    expect(world.metric('arrival_delay_seconds', { member: 'slow' })).toBeGreaterThan(37);
    expect(world.events('violation')).toContainEqual(expect.objectContaining({ direction: 'early', fresh: true }));
  });

  test('one that is far ahead is early, and one that refuses everything is only blind', async () => {
    const world = simulate({ issuer: {}, fast: { offset: 25 }, misconfigured: { refuses: true } }, { tokens: true });
    await world.run(60);
    expect(world.status('fast')).toMatchObject({ direction: 'early', observedAtLeast: true });
    expect(world.status('misconfigured')).toMatchObject({ verdict: 'unknown', inconclusive: 'never_arrived' });
  });

  test('one that is slow to accept each token is early, though its clock is right', async () => {
    const world = simulate({ issuer: {}, site: { lag: 2 } }, { tokens: true });
    await world.run(20);
    expect(world.events('violation')).toContainEqual(expect.objectContaining({ direction: 'early', fresh: true }));
  });

  test('a restart after which the old sessions are called expired proves nothing', async () => {
    const site = {};
    const world = simulate({ issuer: {}, site }, { tokens: true });
    await world.run(21);
    site.forgotBefore = world.time();
    await world.run(30);
    expect(world.events('violation')).toEqual([]);
    expect(world.metric('inconclusive_total', { member: 'site', reason: 'unconfirmed' })).toBe(2);
  });

  test.each([
    [21, 1.5],
    [24, 3],
    [24, 8],
  ])('refusing every token at %d s for %d s proves nothing', async (start, length) => {
    const site = {};
    const world = simulate({ issuer: {}, site }, { tokens: true });
    await world.run(start);
    site.refuses = true;
    await world.run(length);
    site.refuses = false;
    await world.run(30);
    expect(world.metric('inconclusive_total', { member: 'site', reason: 'unconfirmed' })).toBeGreaterThan(0);
    expect(world.events('violation')).toEqual([]);
  });
});

test('a violation that only the clocks show is not met while they cannot be read', async () => {
  const b = { offset: -30, judgesByWriter: true };
  const world = simulate({ a: {}, b });
  await world.run(40);
  expect(world.status('b').verdict).toBe('violated');
  b.hidesClock = true;
  await world.run(6);
  expect(world.status('b')).toMatchObject({ predicted: undefined, verdict: 'unknown' });
  Object.assign(b, { offset: 0, hidesClock: false });
  await world.run(6);
  expect(world.status('b').verdict).toBe('met');
});
