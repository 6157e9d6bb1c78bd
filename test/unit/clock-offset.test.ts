import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { clockSchema } from '../../src/clock/config.ts';
import { DaemonOffset } from '../../src/clock/trackers/daemon-offset.ts';
import { Discipline } from '../../src/clock/trackers/discipline.ts';
import { isPool, PollPlan } from '../../src/clock/trackers/poll-plan.ts';
import { ServerFilter } from '../../src/clock/trackers/server-filter.ts';
import { knownToSmear } from '../../src/clock/trackers/smear.ts';
import { selectSources } from '../../src/clock/trackers/source-selection.ts';

const seeded = { seed: 4, numRuns: 300 };
const between = (min, max) => fc.double({ min, max, noNaN: true });
const motion = (at, moved = 0) => ({ at, moved, steps: Number(moved !== 0), slowSlew: 0, uncertainty: 0 });
const source = (offset, error = 0.01, smears = false) => ({ offset, error, smears });

describe('the verdict', () => {
  it('is the intersection, without the falseticker', () => {
    expect(selectSources([source(1, 0.5), source(1.5, 0.25), source(9)])).toEqual({
      measurement: { offset: 1.375, error: 0.125 },
      states: ['selected', 'selected', 'falseticker'],
    });
  });

  it('is absent with no source, or no majority', () => {
    expect(selectSources([]).measurement).toBeUndefined();
    const split = selectSources([source(0), source(0), source(5), source(5)]);
    expect(split).toEqual({ states: Array(4).fill('no_majority') });
  });

  it('holds the truth whenever most sources do and the rest are clear of them', async () => {
    const honest = fc.tuple(between(-0.99, 0.99), between(1e-6, 1)).map(([bias, error]) => source(bias * error, error));
    const liar = between(4, 5).map((offset) => source(offset, 1));
    await fc.assert(
      fc.property(fc.array(honest, { minLength: 1 }), fc.array(liar), (good, bad) => {
        const { measurement } = selectSources([...bad.slice(0, good.length - 1), ...good]);
        expect(Math.abs(measurement.offset)).toBeLessThanOrEqual(measurement.error);
      }),
      seeded,
    );
  });

  it('never combines smearing and other servers, even while they agree', () => {
    const [smeared, plain] = [source(0, 0.01, true), source(0.005)];
    expect(selectSources([smeared, smeared, plain]).states).toEqual(['selected', 'selected', 'other_timescale']);
    expect(selectSources([smeared, plain]).measurement.offset).toBeCloseTo(0.005, 9);
    expect(selectSources([smeared, plain], true).measurement.offset).toBe(0);
  });

  it('knows who smears', () => {
    const smearing = [
      'time.google.com',
      'TIME2.facebook.com.',
      '169.254.169.123',
      'GOOG',
      '254.0.1.2',
      '127.127.1.255',
    ];
    expect(smearing.filter(knownToSmear)).toEqual(smearing);
    expect(['time.cloudflare.com', 'time.google.com.example.net', 'GPS', '10.254.0.1'].filter(knownToSmear)).toEqual(
      [],
    );
  });
});

describe("a server's samples", () => {
  const sample = (at, offset, delay, moved = 0) => ({ offset, delay, error: delay / 2, motion: motion(at, moved) });

  it('prefer the lowest delay, until it is old', () => {
    const filter = new ServerFilter();
    filter.add(sample(0, 0.001, 0.0002));
    filter.add(sample(64, -0.04, 0.1));
    expect(filter.read(motion(65)).offset).toBe(0.001);
    filter.add(sample(128, 0.002, 0.001));
    expect(filter.read(motion(129)).offset).toBe(0.002);
  });

  it('keep the truth within the bound through drift, lopsided delays and steps', async () => {
    const poll = fc.record({ out: between(1e-5, 0.2), back: between(1e-5, 0.2), step: fc.constantFrom(0, 0, -2, 40) });
    await fc.assert(
      fc.property(between(-100e-6, 100e-6), fc.array(poll, { maxLength: 20 }), (drift, polls) => {
        const filter = new ServerFilter();
        let moved = 0;
        for (const [index, { out, back, step }] of polls.entries()) {
          const at = index * 64;
          expect(filter.add(sample(at, at * drift - moved + (out - back) / 2, out + back, moved))).toBeUndefined();
          moved += step;
          const { offset, error } = filter.read(motion(at + 60, moved));
          expect(Math.abs(offset - ((at + 60) * drift - moved))).toBeLessThanOrEqual(error + 1e-9);
        }
      }),
      seeded,
    );
  });

  it('learn that an oscillator is worse than assumed', () => {
    const filter = new ServerFilter();
    filter.add(sample(0, 0, 0.0002));
    for (let at = 64; at < 1000; at += 64) {
      filter.add(sample(at, at * 700e-6, 0.0002));
      const { offset, error } = filter.read(motion(at + 56));
      expect(Math.abs(offset - (at + 56) * 700e-6)).toBeLessThan(error);
    }
  });

  it('do not take one short freeze for a bad oscillator for good', () => {
    const filter = new ServerFilter();
    for (const at of [0, 64, 128]) filter.add(sample(at, at === 0 ? 0 : 0.1, 0.0002));
    expect(filter.read(motion(188)).error).toBeLessThan(0.007);
  });

  it('give way to a new one that contradicts them', () => {
    const filter = new ServerFilter();
    filter.add(sample(0, 0, 0.0002));
    expect(filter.add(sample(64, 30, 0.1))).toMatchObject({ since: 0, at: 64, size: { lo: expect.closeTo(29.94) } });
    expect(filter.read(motion(64)).offset).toBe(30);
  });
});

describe("a time daemon's offset", () => {
  it("follows another's step until chronyd has measured again", () => {
    const held = new DaemonOffset();
    held.observe({ offset: 0, error: 0.001, update: 'a', age: 0, present: true }, motion(0));
    held.observe({ offset: 0, error: 0.001, update: 'a', age: 0, present: true }, motion(5, -2));
    expect(held.read(motion(6, -2)).offset).toBe(2);
    held.observe({ offset: 1.9, error: 0.001, update: 'b', age: 0, present: true }, motion(10, -2));
    expect(held.read(motion(10, -2)).offset).toBe(1.9);
  });

  const tracking = (update, offset, error = 0.001) => ({ offset, error, update, age: 0, present: true });

  it('stays with the step while chronyd takes it for drift', () => {
    const held = new DaemonOffset();
    held.observe(tracking('a', 0), motion(0));
    held.observe(undefined, motion(5, -2));
    expect(held.read(motion(5, -2))).toBeUndefined();
    // What chronyd 4.3 with four servers gave, over five polls after such a step.
    const confused = [tracking('b', 0.008, 0.065), tracking('c', 0.265, 0.408), tracking('d', 4.122, 1.158)];
    for (const [index, measurement] of confused.entries()) {
      const now = motion(64 * (index + 1), -2);
      held.observe(measurement, now);
      expect(held.read(now)).toMatchObject({ offset: 2, error: expect.closeTo(0, 1) });
    }
    held.observe(tracking('e', 1.999), motion(400, -2));
    expect(held.read(motion(400, -2))).toMatchObject({ offset: 1.999, error: 0.001 });
  });

  it("allows for both orders when a step and chronyd's update fall between two reads", () => {
    const held = new DaemonOffset();
    held.observe(tracking('a', 0), motion(0));
    for (const at of [5, 10]) {
      held.observe(tracking('b', 0), motion(at, -2));
      expect(held.read(motion(at, -2))).toMatchObject({ offset: 0, error: expect.closeTo(2, 2) });
    }
    held.observe(tracking('c', 0.008, 0.065), motion(70, -2));
    expect(held.read(motion(70, -2))).toMatchObject({ offset: 0.008, error: expect.closeTo(2, 1) });
    held.observe(tracking('d', 0), motion(140, -2));
    expect(held.read(motion(140, -2))).toMatchObject({ offset: 0, error: 0.001 });
  });

  it('is 0 once timesyncd has stepped it away, though timesyncd still shows it', () => {
    const held = new DaemonOffset();
    held.observe(undefined, motion(0));
    for (const at of [15, 30]) held.observe({ offset: 100, error: 0.01, update: 'a', age: at - 1 }, motion(at, 100));
    expect(held.read(motion(30, 100))).toMatchObject({ offset: 0, error: expect.closeTo(0.01, 2) });
  });

  it('may already be corrected when it is first read, and goes stale', () => {
    const held = new DaemonOffset();
    held.observe({ offset: 100, error: 0.01, update: 'a', age: 20 }, motion(0));
    expect(held.read(motion(0)).error).toBeGreaterThan(100);
    expect(held.read(motion(5000))).toBeUndefined();
  });
});

describe('being synchronised', () => {
  const report = (...reaches) => ({ measurement: {}, peers: reaches.map((reach) => ({ reach })) });

  it('is unknown where no daemon was ever seen', () => {
    const discipline = new Discipline();
    discipline.observeKernel(16);
    discipline.loseDaemon();
    expect(discipline.synchronised).toBeUndefined();
  });

  it('ends when the daemon dies or hears no server, whatever the kernel says', () => {
    const discipline = new Discipline();
    const following = (change) => {
      change();
      return discipline.synchronised;
    };
    discipline.observeKernel(0.01);
    expect(following(() => discipline.observeDaemon(report(0, 255), true))).toBe(true);
    expect(following(() => discipline.observeDaemon(report(0, 0), true))).toBe(false);
    discipline.loseDaemon();
    expect(following(() => discipline.observeKernel(0.02))).toBe(false);
    // Another daemon, which cannot be read, takes over and dies in its turn.
    expect(following(() => discipline.observeKernel(0.001))).toBe(true);
    expect(following(() => discipline.observeKernel(2.2))).toBe(false);
  });

  it('ends with a daemon that updated the kernel just before it died', () => {
    const discipline = new Discipline();
    discipline.observeKernel(0.03);
    discipline.observeDaemon(report(255), true);
    discipline.loseDaemon();
    discipline.observeKernel(0.001);
    expect(discipline.synchronised).toBe(false);
  });

  it.each([
    ['selected', true],
    ['unusable', false],
  ])('with an old update and a server that is %s, is %s', (state, synchronised) => {
    const discipline = new Discipline();
    discipline.observeDaemon({ measurement: {}, peers: [{ reach: 255, state }] }, false);
    expect(discipline.synchronised).toBe(synchronised);
  });
});

describe('polling', () => {
  const waits = (plan, reasons, sent = true) =>
    reasons.map((reason) => {
      if (reason) plan.failed(reason, sent);
      else plan.succeeded();
      return plan.wait(0);
    });

  it('backs off while there is no answer', () => {
    const reasons = [...Array(8).fill('timeout'), undefined];
    expect(waits(new PollPlan(64, false), reasons)).toEqual([15, 30, 60, 120, 240, 480, 960, 1024, 64]);
  });

  it('stays slower after a RATE kiss, up to a limit', () => {
    expect(waits(new PollPlan(64, false), ['kiss_rate', undefined])).toEqual([128, 128]);
    expect(waits(new PollPlan(64, false), ['kiss_rate', undefined, 'timeout'])).toEqual([128, 128, 128]);
    expect(waits(new PollPlan(64, false), Array(20).fill('kiss_rate')).at(-1)).toBe(8192);
  });

  it('sends to the pool once in 30 minutes, whatever happens', () => {
    expect(['2.debian.pool.ntp.org', 'pool.ntp.org.', 'notpool.ntp.org'].map(isPool)).toEqual([true, true, false]);
    expect(waits(new PollPlan(15, true), ['timeout', 'clock_step', undefined])).toEqual([1800, 1800, 1800]);
    expect(waits(new PollPlan(15, true), ['dns'], false)).toEqual([15]);
  });
});

describe('the clock config', () => {
  it('takes every form of address', () => {
    const clock = {
      daemon: 'ntpd://[::1]:123',
      ntp_servers: ['a.example', 'a.example:1123', '::1', '[fe80::1%eth0]:5'],
    };
    expect(clockSchema.parse(clock)).toEqual(clock);
  });

  it.each([
    [{ daemon: 'chronyd' }, 'expected auto, none'],
    [{ daemon: 'chrony://localhost:99999' }, 'expected auto, none'],
    [{ ntp_servers: ['ntp://a'] }, 'expected a host or host:port'],
    [{ ntp_servers: ['a', 'A:123'] }, 'named twice'],
    [{ ntp_servers: ['chrony'] }, 'stands for the local time daemon'],
    [{ ntp_servers: [0, 1, 2, 3, 4].map((zone) => `${zone}.pool.ntp.org`) }, 'at most 4'],
    [{ ntp_servers: 'a' }, 'expected array'],
    [{ ntp_interval: '5s' }, 'at least 15s'],
    [{ ntp_servers: ['a'], smearing: ['b'] }, 'expected an entry of ntp_servers'],
  ])('refuses %j', (clock, message) => {
    expect(clockSchema.safeParse(clock).error.issues[0].message).toContain(message);
  });
});
