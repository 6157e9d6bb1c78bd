import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { electionStatus } from '../../src/election/status.ts';
import { Election } from '../../src/election/trackers/election.ts';
import { meetingOf } from '../../src/election/trackers/overlap.ts';
import { PendingClaims } from '../../src/election/trackers/pending-claims.ts';
import { Judge } from '../../src/fleet/judge.ts';
import { readClaimReply } from '../../src/systems/http/claim-reply.ts';
import { claimAt } from '../rig/world.ts';

/** An election with members a, b and c, fed by hand. Each answer takes a millisecond unless it says otherwise. */
function watch(rules = {}) {
  let now = 0;
  const events = [];
  const defaults = {
    interval: 0.25,
    timeout: 2,
    claimLag: 0,
    fenced: false,
    followersKnowTerm: false,
    shortestTenure: 3,
  };
  const clock = { now: () => now, wall: () => now, epoch: 'boot' };
  const emit = (event) => {
    events.push(event);
    judge.reader.add({ host: 'h', epoch: 'boot', uptime: now, wall: now, event });
  };
  const election = new Election('e', { ...defaults, ...rules }, clock, emit);
  const elections = new Map([['e', () => electionStatus(election, { fenced: rules.fenced ?? false }, clock)]]);
  const judge = new Judge({ clock, elections, emit, witnessWait: () => 0 });
  const judged = () => {
    judge.review('h');
    return [...judge.cases.values()][0];
  };
  const members = Object.fromEntries(['a', 'b', 'c'].map((name) => [name, election.join({ name, aliases: [] })]));
  const answer = (name, sent, value, received = sent + 0.001) => {
    now = received;
    const timed = { sent, received, value: typeof value === 'boolean' ? { leader: value } : value };
    election.noteAnswer(members[name], timed);
    election.track(members[name], timed);
  };
  return {
    election,
    members,
    events,
    answer,
    miss(name, at) {
      now = at;
      election.miss(members[name]);
    },
    /** Every member named answers the same at each beat from `from` to `to`. */
    beats(from, to, answers) {
      for (let t = from; t <= to; t += 0.25)
        for (const [name, value] of Object.entries(answers)) answer(name, t, value);
    },
    store(sent, holders, term) {
      now = sent + 0.001;
      election.noteStore({ sent, received: now, value: { holders, term } });
    },
    get counts() {
      return judged()?.counts ?? { proven: 0, possible: 0 };
    },
    proven: () => judged()?.overlaps.at(-1),
    /** The last account of each. */
    tenures() {
      election.flush();
      const written = events
        .filter(({ type }) => type === 'tenure')
        .map(({ tenure }) => [tenure.member + tenure.serial, tenure]);
      return [...new Map(written).values()];
    },
  };
}

describe('the proof', () => {
  test('bounds the lease incident from both sides, and names the stale member', () => {
    const e = watch();
    e.beats(1, 30.75, { a: true, b: false });
    e.beats(31, 32, { a: true, b: true });
    e.beats(32.25, 34, { a: false, b: true });
    expect(e.proven()).toMatchObject({ stale: 'a', successor: 'b', ongoing: false });
    expect(e.proven().length).toEqual({ lo: expect.closeTo(0.999, 6), hi: expect.closeTo(1.501, 6) });
    expect(e.counts).toEqual({ proven: 1, possible: 0 });
    expect(e.events.findLast((event) => event.type === 'overlap').overlap).toEqual(e.proven());
  });

  test('gives the full upper bound as soon as the stale member says no', () => {
    const e = watch();
    e.beats(1, 2, { a: true, b: false });
    e.beats(2.25, 3, { a: true, b: true });
    e.answer('a', 3.25, false);
    expect(e.proven().length.hi).toBeCloseTo(1.251, 6);
  });

  test('calls a handover between two rounds possible, and no more', () => {
    const e = watch();
    e.beats(1, 2, { a: true, b: false });
    e.beats(2.25, 4, { a: false, b: true });
    expect(e.counts).toEqual({ proven: 0, possible: 1 });
  });

  test("takes a single yes inside another's tenure as proof", () => {
    const e = watch();
    e.beats(1, 2, { a: true, b: false });
    e.beats(2.25, 9, { b: true });
    e.answer('a', 9.1, true);
    e.beats(9.25, 10, { a: false, b: true });
    expect(e.proven()).toMatchObject({ members: ['a', 'b'], length: { lo: 0 } });
  });

  test('finds a lasting split between members that are slower than the interval', () => {
    const e = watch();
    for (let t = 1; t < 8; t += 0.75) for (const name of ['a', 'b']) e.answer(name, t, true, t + 0.7);
    expect(e.proven().length.lo).toBeGreaterThan(2);
  });

  test('joins yeses across a gap only if they carry one term', () => {
    for (const [yes, count] of [
      [true, 2],
      [{ leader: true, term: 7 }, 1],
    ]) {
      const e = watch();
      e.beats(1, 2, { a: yes });
      e.beats(5, 6, { a: yes });
      expect(e.tenures()).toHaveLength(count);
      expect(e.members.a.takeovers).toBe(1);
    }
  });

  test('gives a later tenure a new serial even if the earlier ones are forgotten', () => {
    const serials = [1, 5].map((at) => {
      const e = watch();
      e.answer('a', at, true);
      return e.members.a.tracker.open.serial;
    });
    expect(serials[1]).toBeGreaterThan(serials[0]);
  });

  test('takes claim_lag off every certain end', () => {
    const e = watch({ claimLag: 1.5 });
    e.beats(1, 4.75, { a: true, b: false });
    e.beats(5, 6, { a: true, b: true });
    e.beats(6.25, 9, { a: false, b: true });
    expect(e.proven()).toBeUndefined();
  });

  test.each([
    ['one term', true, { term: 7 }, { term: 7 }, 1],
    ['two terms', true, { term: 7 }, { term: 8 }, 0],
    ['two terms of two clusters', true, { term: 7, lineage: 'x' }, { term: 8, lineage: 'y' }, 1],
    ['two terms and no fence', false, { term: 7 }, { term: 8 }, 1],
    ['two addresses of one server', false, { identity: 'x' }, { identity: 'x' }, 0],
    ['a writable member that does not claim', false, { leader: false, writable: true }, {}, 1],
    ['the same, fenced', true, { leader: false, writable: true }, {}, 0],
  ])('with %s (fenced: %s)', (_, fenced, a, b, proven) => {
    const e = watch({ fenced });
    e.beats(1, 3, { a: { leader: true, ...a }, b: { leader: true, ...b } });
    expect(e.counts.proven).toBe(proven);
  });

  test("does not move a reported end by a freeze of the member's clock", () => {
    const e = watch();
    const frozen = (t) => (t < 5.05 ? t : Math.max(5.05, t - 30));
    for (let t = 1; t < 40; t += 0.25) {
      if (t <= 5 || t > 35.05) e.answer('a', t, claimAt([[0, 5.02]], t, frozen));
      e.answer('b', t, t > 5.02);
    }
    expect(e.proven()).toBeUndefined();
    expect(e.tenures()[0].end.lo).toBeCloseTo(5.02, 2);
  });

  test.each([
    ['the reply that hung', 7.045],
    ['the reply after it', 7.035],
  ])('proves the overlap of a paused member whose end is in %s', (_, answeredAt) => {
    const e = watch();
    const reply = (t) => claimAt([[0, 7.04]], t, (at) => at + 77);
    for (let t = 1; t <= 5.25; t += 0.25) e.answer('a', t, reply(t + 0.0005));
    e.beats(6.5, 7, { b: true });
    e.answer('a', 5.5, reply(answeredAt), answeredAt + 0.001);
    e.answer('a', 7.25, reply(7.2505));
    e.beats(7.25, 8, { b: true });
    expect(e.proven().length.lo).toBeGreaterThan(0.35);
    expect(e.proven().length.lo).toBeLessThan(0.54);
  });

  test('asks no more of a reply than its age allows', () => {
    for (const cached of [(t) => ({ age: 1 + Math.floor(t % 4) }), (t) => ({ uptime: Math.floor(t / 4) })]) {
      const e = watch();
      // a hands over at 17, and a cache repeats its yes until 20.
      for (let t = 1; t < 40; t += 0.25) {
        e.answer('a', t, { leader: t < 20, ...cached(t) });
        e.answer('b', t, t > 17);
      }
      expect(e.proven()).toBeUndefined();
    }
  });

  test.each([
    ['one address', () => ({ leader: true, address: '127.0.0.1:80/leader' })],
    ['one clock and one tenure', (t) => claimAt([[0.5, Infinity]], t, (at) => at + 77)],
  ])('takes two members with %s for one process', (_, reply) => {
    const e = watch();
    for (let t = 1; t < 20; t += 0.25) for (const name of ['a', 'b']) e.answer(name, t, reply(t + 0.0005));
    expect(e.proven()).toBeUndefined();
    expect(e.election.aliases().size).toBe(1);
  });
});

describe('over random histories', () => {
  const seconds = (min, max) => fc.integer({ min: min * 1000, max: max * 1000 }).map((ms) => ms / 1000);
  const MAX_GAP = 0.5;
  // The stated assumption: nobody loses and regains the lead within max_gap.
  const spells = fc.array(fc.tuple(seconds(MAX_GAP + 0.001, 4), seconds(0.005, 4)), { minLength: 1, maxLength: 5 });
  const delay = fc.oneof({ arbitrary: seconds(0, 0.004), weight: 12 }, seconds(0, 0.3), seconds(0, 3));
  const probes = fc.array(fc.record({ stall: delay, out: delay, back: delay, lost: fc.nat(9).map((n) => n === 0) }), {
    minLength: 90,
    maxLength: 90,
  });
  const member = fc.record({ spells, probes, edges: fc.boolean(), terms: fc.boolean(), wallStep: seconds(-50, 50) });

  test('a lower bound never exceeds the true overlap, and the true overlap never exceeds the upper bound', async () => {
    let provenRuns = 0;
    const property = fc.property(fc.tuple(member, member), (described) => {
      const e = watch({ maxGap: MAX_GAP, shortestTenure: 0 });
      const truth = {};
      const answers = described.flatMap(({ spells, probes, edges, terms, wallStep }, index) => {
        const name = 'ab'[index];
        let t = 1;
        truth[name] = spells.map(([rest, length], turn) => {
          t += rest + length;
          return [t - length, t, terms ? turn : undefined];
        });
        let free = 0;
        return probes.map(({ stall, out, back, lost }) => {
          const sent = free + stall;
          free = sent + out + back + 0.25;
          const clock = { wall: 1e9 + sent + out + (sent > 5 ? wallStep : 0), grain: 0.001 };
          const value = { ...claimAt(truth[name], sent + out, edges ? (at) => at + 77 : undefined), clock };
          return { name, sent, received: sent + out + back, value, lost };
        });
      });
      for (const { name, sent, received, value, lost } of answers.sort((x, y) => x.received - y.received)) {
        if (lost) e.miss(name, received);
        else e.answer(name, sent, value, received);
      }
      const tenures = e.tenures();
      const overlaps = tenures.flatMap((a, index) => tenures.slice(index + 1).flatMap((b) => meetingOf(a, b) ?? []));
      const watchedUntil = Math.min(...['a', 'b'].map((name) => answers.findLast((x) => x.name === name).sent));
      const wasSeen = (name, [start, end]) =>
        answers.some((x) => x.name === name && !x.lost && x.sent >= start && x.received < end);
      const real = truth.a.flatMap((a) =>
        truth.b.map((b) => ({
          from: Math.max(a[0], b[0]),
          to: Math.min(a[1], b[1]),
          seen: wasSeen('a', a) && wasSeen('b', b),
        })),
      );

      for (const { since, length } of overlaps.filter((overlap) => overlap.proven)) {
        const matching = real.filter(
          ({ from, to }) => to > from && from <= since + 1e-9 && to - from >= length.lo - 1e-9,
        );
        expect(matching).not.toEqual([]);
        if (length.lo > 0) expect(matching.some(({ to }) => to >= since + length.lo - 1e-9)).toBe(true);
      }
      // Gaps can split one true overlap among several reported ones, which together must cover it.
      const covers = (name, at) => tenures.some((t) => t.member === name && t.start.lo <= at && at <= t.end.hi);
      for (const { from, to } of real.filter((r) => r.seen && r.to > r.from && r.to < watchedUntil)) {
        for (const at of [from + 1e-6, (from + to) / 2, to - 1e-6])
          expect(covers('a', at) && covers('b', at)).toBe(true);
        expect(overlaps.reduce((sum, overlap) => sum + overlap.length.hi, 0)).toBeGreaterThanOrEqual(to - from - 1e-9);
      }
      expect(e.counts.proven > 0).toBe(overlaps.some((overlap) => overlap.proven));
      if (e.counts.proven > 0) provenRuns++;
    });
    await fc.assert(property, { seed: 3, numRuns: 400 });
    expect(provenRuns).toBeGreaterThan(100);
  });
});

test('members that round to a millisecond never overlap in a handover with no gap', async () => {
  const rounded = (edges) =>
    JSON.parse(JSON.stringify(edges), (_, it) => (typeof it === 'number' ? +it.toFixed(3) : it));
  const property = fc.property(fc.integer({ min: 0, max: 1e6 }), fc.integer({ min: 0, max: 1e6 }), (phase, origin) => {
    const [e, handover] = [watch(), 3 + phase / 4.1e6];
    const truth = { a: [[0, handover]], b: [[handover, Infinity]] };
    for (let t = 1; t < 6; t += 0.25013)
      for (const [i, name] of ['a', 'b'].entries()) {
        const sent = t + i * 0.10037;
        const claim = claimAt(truth[name], sent + 0.00005, (at) => at + (origin * (i + 1)) / 7919);
        e.answer(name, sent, { ...claim, edges: rounded(claim.edges) }, sent + 0.0001);
      }
    expect(e.counts.proven).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a clean handover proves nothing while the daemon's own host is frozen, whoever is asked first", async () => {
  const ms = (min, max) => fc.integer({ min, max }).map((it) => it / 1000);
  const property = fc.property(ms(0, 999), ms(0, 5000), ms(0, 3000), fc.boolean(), (phase, after, gap, bFirst) => {
    const [e, frozenAt, thawedAt] = [watch(), 5 + phase, 15];
    const truth = { a: [[0, frozenAt + after]], b: [[frozenAt + after + gap, Infinity]] };
    const uptime = (t) => t - Math.max(0, Math.min(t, thawedAt) - frozenAt);
    for (let t = 1.00007; t < 18; t += 0.25)
      for (const [i, name] of (bFirst ? ['b', 'a'] : ['a', 'b']).entries()) {
        const sent = t + i * 0.05;
        if (sent + 0.001 > frozenAt && sent < thawedAt) continue;
        e.answer(
          name,
          uptime(sent),
          claimAt(truth[name], sent + 0.0005, (at) => at + 77),
        );
      }
    expect(e.counts.proven).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([
  ['the old leader is frozen for as long', { a: [10.05, 12.05] }, [8.1, 10.1]],
  ['the old leader is frozen for longer', { a: [10.05, 13] }, [8.1, 10.1]],
  ['the new leader is frozen for longer', { b: [7, 9.95] }, [9.9, 11.9]],
  ['both are frozen for longer', { a: [10.05, 14], b: [6, 9.95] }, [9, 11]],
])("a clean handover proves nothing when the daemon's host is frozen, and %s", (_, members, daemon) => {
  const clockOf =
    ([from, to] = [0, 0]) =>
    (t) =>
      t - Math.max(0, Math.min(t, to) - from);
  const isFrozen = (span, t) => span && t >= span[0] && t < span[1];
  const [e, truth] = [watch(), { a: [[0, 10]], b: [[10, Infinity]] }];
  for (let t = 1.21007; t < 18; t += 0.25)
    for (const name of ['a', 'b'].filter((it) => !isFrozen(daemon, t) && !isFrozen(members[it], t))) {
      e.answer(name, clockOf(daemon)(t), claimAt(truth[name], t + 0.0005, clockOf(members[name])));
      expect(e.counts?.proven ?? 0).toBe(0);
    }
  expect(e.tenures()).toHaveLength(2);
});

test('a member that was out of reach reports a clean handover, and no doubt is left', () => {
  const e = watch();
  for (let t = 1; t < 45; t += 0.25) {
    if (t < 9 || t > 40)
      e.answer(
        'a',
        t,
        claimAt([[2, 10]], t + 0.0005, (at) => at + 7.0001),
      );
    e.answer(
      'b',
      t,
      claimAt([[12, Infinity]], t + 0.0005, (at) => at + 77.0001),
    );
  }
  expect(e.tenures()[0].end.hi).toBeCloseTo(10, 1);
});

test('a member whose uptime runs at a wrong rate does not hide the overlap of two others', () => {
  const e = watch();
  for (let t = 1; t < 8; t += 0.25) {
    e.answer(
      'c',
      t,
      claimAt([], t, (at) => at * 1000),
    );
    e.answer(
      'a',
      t,
      claimAt([[2, 5.2]], t + 0.0005, (at) => at + 7.0001),
    );
    e.answer(
      'b',
      t,
      claimAt([[5.1, Infinity]], t + 0.0005, (at) => at + 77.0001),
    );
  }
  expect(e.proven().length.lo).toBeCloseTo(0.1, 2);
});

test('later replies narrow every edge that a slow reply told of', () => {
  const e = watch();
  const turns = [
    [5.05, 5.15],
    [5.2, Infinity],
  ];
  for (let t = 1; t < 8; t += 0.25) {
    e.answer(
      'b',
      t,
      claimAt([[0, 5.1]], t + 0.0005, (at) => at + 7.0001),
    );
    e.answer(
      'a',
      t,
      claimAt(turns, t + 0.0005, (at) => at + 77.0001),
      t + (t === 5.25 ? 0.2 : 0.001),
    );
  }
  expect(e.proven().length.lo).toBeCloseTo(0.05, 2);
});

describe('the store', () => {
  const rules = { store: { interval: 0.25, lag: 0 } };

  test('disowns a member that claims while it names another before and after', () => {
    const e = watch(rules);
    e.store(1, ['b']);
    e.answer('a', 1.1, true);
    expect(e.members.a.stale).toBe(false);
    e.store(1.25, ['b']);
    expect(e.members.a).toMatchObject({ stale: true, lastStaleAt: 1.1 });
  });

  test.each([
    ['names it after', ['b'], ['a'], 1.25],
    ['named it before', ['a'], ['b'], 1.25],
    ['names nobody', [], [], 1.25],
    ['changed holders meanwhile', ['b'], ['c'], 1.25],
    ['was not asked for a long time', ['b'], ['b'], 9],
  ])('does not when it %s', (_, before, after, askedAt) => {
    const e = watch(rules);
    e.store(1, before);
    e.answer('a', 1.1, true);
    e.store(askedAt, after);
    expect(e.members.a.lastStaleAt).toBeUndefined();
  });

  test('may trail a promotion by its lag', () => {
    const e = watch({ store: { interval: 0.25, lag: 2 } });
    for (let t = 1; t < 6; t += 0.25) {
      e.store(t, [t < 3 ? 'b' : 'a']);
      e.answer('a', t + 0.1, t > 1.5);
    }
    expect(e.members.a.lastStaleAt).toBeUndefined();
  });

  test('with a term that falls is noted', () => {
    const e = watch(rules);
    e.store(1, ['a'], 9);
    e.store(2, ['a'], 0);
    expect(e.election.termRegressedAt).toBe(2.001);
  });
});

test('a claim of a member that may be leaving waits for an answer asked after it, and keeps its place in the order', () => {
  const weighed = [];
  const pending = new PendingClaims((answer, weight) => weighed.push([answer.sent, weight]));
  for (const [sent, leader] of [
    [1, false],
    [2, true],
    [3, false],
    [4, true],
  ])
    pending.add({ sent, received: sent + 0.1, value: { leader } });
  pending.release(2.05, 'counts');
  expect(weighed).toEqual([[1, 'counts']]);
  pending.release(3.5, 'doubtful');
  expect(weighed.join(' ')).toBe('1,counts 2,doubtful 3,counts');
});

describe('the claim reply', () => {
  test('is read with the nulls and quoted integers that other languages write', () => {
    expect(readClaimReply({ leader: false, term: '12', uptime_seconds: 5, tenures: null, time_seconds: null })).toEqual(
      {
        leader: false,
        term: 12,
        uptime: 5,
        edges: { uptime: 5, tenures: [] },
      },
    );
  });

  test.each([
    null,
    { leader: 'true' },
    { leader: true, term: 'x' },
    { leader: true, tenures: [{ start_age_seconds: 1 }] },
    { leader: true, uptime_seconds: 9, tenures: [] },
    { leader: false, uptime_seconds: 9, tenures: [{ start_age_seconds: 1 }] },
    { leader: false, uptime_seconds: 9, tenures: [{ start_age_seconds: 1, end_age_seconds: 2 }] },
    { leader: true, uptime_seconds: 9, tenures: [{ start_age_seconds: 5 }, { start_age_seconds: 1 }] },
    { leader: true, uptime_seconds: 9, tenures: [{ start_age_seconds: -1 }] },
  ])('%j is malformed', (reply) => {
    expect(() => readClaimReply(reply)).toThrow(expect.objectContaining({ reason: 'malformed' }));
  });
});
