import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stepWhileDown } from '../../src/clock/trackers/downtime.ts';
import { FreezeDetector } from '../../src/clock/trackers/freeze.ts';
import { LocalClock } from '../../src/clock/trackers/local.ts';
import { carry } from '../../src/clock/trackers/motion.ts';
import { RecentEvents } from '../../src/clock/trackers/recent.ts';
import { plainReading } from '../../src/systems/kernel/readings.ts';

const MIDNIGHT = 1_814_400_000;
const seeded = { seed: 4, numRuns: 200 };
const near = (value) => ({ lo: value - 1e-7, hi: value + 1e-7 });

/** A simulated kernel, and a LocalClock that reads it. */
function host(wall = MIDNIGHT + 1000) {
  const state = { at: 500, wall, base: 0n, slept: 0, slewed: 0 };
  const read = () => ({ ...state, error: 0, slept: near(state.slept), slewed: near(state.slewed) });
  const local = new LocalClock(read());
  const events = [];
  const jump = (size) => {
    state.base += BigInt(Math.round(size * 1e9));
    state.wall += size;
  };
  return {
    local,
    read,
    seen: () => events.splice(0).map(({ type, size, ongoing }) => (ongoing ? [type, 'begins'] : [type, size])),
    step: jump,
    suspend(seconds) {
      jump(seconds);
      state.at += seconds;
      state.slept += seconds;
    },
    run(seconds, { rate = 0, every = 0.25 } = {}) {
      for (let done = 0; done < seconds; done += every) {
        state.at += every;
        state.wall += every;
        state.slewed += every * rate;
        events.push(...local.observe(read()));
      }
    },
  };
}

describe('the local clock', () => {
  it('lets a scrape see a step that no poll has found, and leaves it for the poll to record', () => {
    const { local, read, step, run, seen } = host();
    const before = local.motion;
    step(-2);
    expect(carry({ offset: 0, error: 0, motion: before }, local.peek(read()))).toEqual({ offset: 2, error: 0 });
    expect(local.motion).toBe(before);
    run(1);
    expect(seen()).toEqual([['step', -2]]);
  });

  it('gives any step its exact size, after a step of decades too', async () => {
    const sizes = fc.array(fc.oneof(fc.integer(), fc.constantFrom(1, -1, 1.6e18)).filter(Boolean));
    await fc.assert(
      fc.property(sizes, (nanoseconds) => {
        const { step, run, seen } = host();
        for (const size of nanoseconds) {
          step(size / 1e9);
          run(0.25, { rate: 500e-6 });
        }
        expect(seen()).toEqual(nanoseconds.map((size) => ['step', size / 1e9]));
      }),
      seeded,
    );
  });

  it('tells a stall, a suspend and a step apart, even all at once', () => {
    const { step, suspend, run, seen } = host();
    suspend(600);
    run(0.25);
    expect(seen()).toEqual([['suspend', expect.closeTo(600, 6)]]);
    suspend(60);
    step(-2);
    run(30, { every: 30 });
    expect(seen()).toEqual([
      ['suspend', expect.closeTo(60, 6)],
      ['step', expect.closeTo(-2, 6)],
      ['stall', expect.closeTo(29.5, 6)],
    ]);
  });

  it.each([
    [MIDNIGHT - 0.1, -1, 'leap'],
    [MIDNIGHT - 1.1, 1, 'leap'],
    [MIDNIGHT - 0.1, -1.001, 'step'],
    [MIDNIGHT + 60, -1, 'step'],
  ])('at %d a jump of %d s is a %s', (wall, size, type) => {
    const { step, run, seen, local } = host(wall);
    const sample = { offset: 0, error: 0, motion: local.motion };
    step(size);
    run(0.25);
    expect(seen()).toEqual([[type, size]]);
    expect(carry(sample, local.motion).offset).toBe(type === 'leap' ? 0 : -size);
  });

  it('sees chrony move a second in twelve, and moves a standing offset with it', () => {
    const { run, seen, local } = host();
    const sample = { offset: -1, error: 0, motion: local.motion };
    run(12, { rate: -1 / 12 });
    run(1);
    expect(seen()).toEqual([
      ['slew', 'begins'],
      ['slew', expect.closeTo(-1, 6)],
    ]);
    expect(carry(sample, local.motion).offset).toBeCloseTo(0, 6);
  });

  it('takes the steady correction of a bad oscillator for no slew, but widens the bound by it', () => {
    const { run, seen, local } = host();
    const sample = { offset: 0, error: 0, motion: local.motion };
    local.slew.steadyRate = 0.003;
    run(100, { rate: 0.003 });
    expect(seen()).toEqual([]);
    expect(carry(sample, local.motion)).toEqual({ offset: 0, error: expect.closeTo(0.31, 6) });
  });

  it('with a millisecond clock, invents no step however reads are interrupted, and misses none of 10 ms', async () => {
    const pauses = fc.array(fc.constantFrom(0, 0, 1e-6, 3e-4, 0.02, 5), { minLength: 1, maxLength: 100 });
    await fc.assert(
      fc.property(pauses, fc.constantFrom(-0.01, 0.01), (script, size) => {
        let [time, shift] = [0.0004, MIDNIGHT + 1000];
        const interruptions = [];
        const tick = () => (time += interruptions.pop() ?? 1e-6);
        const clock = { now: tick, wall: () => Math.floor((tick() + shift) * 1000) / 1000 };
        const local = new LocalClock(plainReading(clock));
        const steps = () => local.observe(plainReading(clock)).filter(({ type }) => type === 'step');
        interruptions.push(...script);
        while (interruptions.length > 0) expect(steps()).toEqual([]);
        expect(steps()).toEqual([]);
        shift += size;
        time += 0.25;
        expect(steps()).toMatchObject([{ size: expect.closeTo(size, 2) }]);
      }),
      seeded,
    );
  });
});

describe('recent events', () => {
  const step = (at, size) => ({ type: 'step', at, size });

  it('keeps the largest and the newest that could alert, in few slots', async () => {
    const size = fc.tuple(fc.constantFrom(1, -1), fc.double({ min: -6, max: 3, noNaN: true }));
    await fc.assert(
      fc.property(fc.array(size, { minLength: 1, maxLength: 200, size: 'max' }), (drawn) => {
        const recent = new RecentEvents();
        const all = drawn.map(([sign, exponent], at) => step(at, sign * 10 ** exponent));
        for (const event of all) recent.add(event);
        const slots = recent.slots(200);
        const kept = slots.map(({ event }) => event);
        const sizes = (events) => events.map((event) => event.size);
        expect(new Set(slots.map(({ labels }) => labels.slot)).size).toBe(slots.length);
        expect(Math.max(...slots.map(({ labels }) => Number(labels.slot)))).toBeLessThan(23);
        for (const pick of [Math.min, Math.max]) {
          const extreme = pick(0, ...sizes(all));
          expect(pick(0, ...sizes(kept))).toBe(extreme);
        }
        for (const alerts of [(event) => event.size <= -1, (event) => Math.abs(event.size) >= 0.1]) {
          expect(kept.findLast(alerts)).toBe(all.findLast(alerts));
        }
      }),
      seeded,
    );
  });

  it('keeps a tiny step for an hour and a large one for 23, and counts only steps of a millisecond', () => {
    const recent = new RecentEvents();
    for (const event of [step(0, -2), step(10, 1e-6), step(20, 0.001)]) recent.add(event);
    expect([recent.stepCount(30), recent.stepCount(3605)]).toEqual([2, 1]);
    const sizesAt = (now) => recent.slots(now).map(({ event }) => event.size);
    expect([3615, 82_000, 83_000].map(sizesAt)).toEqual([[-2, 0.001], [-2], []]);
  });

  it("keeps a leader's step beside larger and newer ones, in the slot that it has after a restart too", () => {
    const [recent, restarted] = [new RecentEvents('a'), new RecentEvents('a')];
    const onLeader = { ...step(5, -2), led: true };
    for (const event of [step(1, -9), onLeader, step(6, -9), step(7, -9), step(8, -9)]) recent.add(event);
    restarted.add(onLeader);
    expect(recent.slots(9)).toContainEqual(restarted.slots(9)[0]);
  });
});

describe('a step while the daemon was down', () => {
  const record = (type, uptime, shift = 0) => ({ uptime, wall: MIDNIGHT + uptime + shift, event: { type } });
  const found = (history, shift) => stepWhileDown(history, { at: 900, wall: MIDNIGHT + 900 + shift, error: 0 });

  it('is measured from the last step on record', () => {
    const history = [record('start', 10), record('step', 20, 40), record('stop', 30, 40)];
    expect(found(history, 40)).toBeUndefined();
    expect(found(history, 0)).toEqual({ type: 'step', at: 900, since: 30, size: -40 });
  });

  it('is not invented from one interrupted record, or from none', () => {
    expect(found([record('start', 10), record('stop', 30, 0.3)], 0)).toBeUndefined();
    expect(found([], 5)).toBeUndefined();
  });
});

describe('a freeze', () => {
  const jump = (size, since, at) => ({ size: { lo: size - 0.01, hi: size + 0.01 }, since, at });

  it('needs most servers to leap alike, and is told once', () => {
    const freezes = new FreezeDetector();
    expect(freezes.observe('a', jump(30, 0, 64), 3)).toBeUndefined();
    expect(freezes.observe('b', jump(30, 10, 74), 3)).toEqual({ type: 'freeze', since: 10, at: 64, size: 30 });
    expect(freezes.observe('c', jump(30, 20, 84), 3)).toBeUndefined();
    expect(freezes.observe('a', jump(30, 64, 128), 3)).toBeUndefined();
  });

  it.each([
    ['by other amounts', jump(9, 10, 74), 2],
    ['at other times', jump(30, 100, 164), 2],
    ['while as many do not', jump(30, 10, 74), 4],
  ])('is not two servers that leap %s', (_, second, servers) => {
    const freezes = new FreezeDetector();
    freezes.observe('a', jump(30, 0, 64), servers);
    expect(freezes.observe('b', second, servers)).toBeUndefined();
  });
});
