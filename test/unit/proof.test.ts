import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { diagnose } from '../../src/daemon/diagnose.ts';
import { withinBytes } from '../../src/findings/finding.ts';
import { Evidence } from '../../src/fleet/evidence.ts';
import { JournalReader } from '../../src/fleet/journal-reader.ts';
import { merge } from '../../src/fleet/merge.ts';
import { isSplitBrain } from '../../src/fleet/model.ts';
import { findingsIn } from '../../src/report/findings.ts';
import { gather } from '../../src/report/gather.ts';
import { writeJournal } from '../rig/journals.ts';
import { stopAll } from '../rig/processes.ts';
import { play } from '../rig/world.ts';
import { mustPage, mustStaySilent, T } from './proof-cases.ts';

afterAll(stopAll);

const critical = (findings) => findings.filter(({ code }) => code === 'multiple_leaders');
const alertsOf = (daemon) => daemon.samples().filter(({ name }) => name === 'skewwatch_overlap_age_seconds');

/** As the page does, and the report when it is given a daemon's URL. */
function pageOf(daemon) {
  const evidence = new Evidence();
  const reader = new JournalReader(evidence);
  for (const record of daemon.journal) reader.add(record);
  const now = daemon.clock.wall();
  reader.finish({ sent: now, received: now, value: JSON.parse(JSON.stringify(daemon.status())) });
  return merge(evidence);
}

async function verdictsOf(daemon) {
  const sources = [writeJournal(daemon.journal)];
  return {
    check: critical(diagnose(daemon.status())),
    page: critical(findingsIn(pageOf(daemon))),
    report: critical((await gather({ sources, access: {}, timeout: 1, progress() {} })).findings),
  };
}

describe('the alert, the page, the report and check', () => {
  test.each(Object.entries(mustPage))('all call %s a split brain', async (_, world) => {
    const { overlap: truth, seenBy = T + Math.min(truth, 1), clockOff = 0 } = world;
    const { hub, pages } = await play(world, Math.max(seenBy, T + Math.min(truth, 60)) + 40);
    expect(pages).toHaveLength(1);
    expect(pages[0].at).toBeLessThan(seenBy + 13);
    const [alert, ...others] = alertsOf(hub);
    expect(others).toEqual([]);
    for (const [name, findings] of Object.entries(await verdictsOf(hub))) {
      expect(findings, name).toHaveLength(1);
      const [finding] = findings;
      const { length, ongoing, stale = '', incident } = finding.overlap;
      expect([finding.level, stale, incident], name).toEqual([
        'critical',
        alert.labels.stale_member,
        alert.labels.overlap,
      ]);
      expect(length.lo, name).toBeLessThanOrEqual(truth);
      expect(ongoing, name).toBe(truth === Infinity);
      expect(alert.labels.text, name).toContain(`${finding.overlap.members.join(' and ')} `);
      if (ongoing) continue;
      expect(length.hi, name).toBeGreaterThanOrEqual(truth * (1 - clockOff));
      expect(
        withinBytes({ ...finding, details: finding.details.slice(0, 4) }, 1024).split(' Look for')[0],
        name,
      ).toSatisfy((text) => alert.labels.text.startsWith(text), alert.labels.text);
    }
  });

  test.each(Object.entries(mustStaySilent))('all pass over %s', async (_, world) => {
    const until = Math.max(T + 100, ...Object.values(world.truth).flat(2).filter(Number.isFinite)) + 40;
    const { hub, pages } = await play(world, until);
    expect(pages).toEqual([]);
    expect(await verdictsOf(hub)).toEqual({ check: [], page: [], report: [] });
  });
});

describe('pages', () => {
  const overlapsAt = (...times) => ({ a: [[0, Infinity]], b: times.map((at) => [at, at + 2]) });

  test('overlaps within a minute of each other share one, and one after a quiet minute gets its own', async () => {
    const { pages, hub } = await play({ truth: overlapsAt(100, 130, 180, 250) }, 270);
    expect(pages.map(({ at }) => Math.round(at / 10))).toEqual([10, 25]);
    expect(critical(findingsIn(pageOf(hub)))).toHaveLength(2);
    expect(hub.samples().find(({ labels }) => labels.certainty === 'proven').value).toBe(4);
  });

  const observer = { members: ['a', 'b'] };
  const observers = { one: observer, two: observer };
  const beside = (faults) => ({ agents: { a: {}, b: {}, observer: { ...observer, ...faults } } });

  test.each([
    ['two observers', { agents: observers }],
    [
      'two observers, and hubs that ask them in another order',
      { agents: observers, hubs: { hub: {}, other: { asksApart: 1.7 } } },
    ],
    ['two observers, and a hub that comes later', { agents: observers, hubs: { hub: {}, other: { from: 120 } } }],
    ['an observer that is cut off from the hub', beside({ partitions: [[90, 130]] })],
    [
      'two observers that are both cut off',
      { agents: { one: { ...observer, partitions: [[106, 150]] }, two: { ...observer, partitions: [[106, 150]] } } },
    ],
    [
      'an observer that is cut off while the old leader is stopped',
      { agents: { ...beside({ partitions: [[90, 130]] }).agents, a: { silent: { a: [[111, Infinity]] } } } },
    ],
    [
      'two observers, and a second hub that is down until long after it',
      { agents: observers, hubs: { hub: {}, other: { restarts: [[90, 300]] } } },
    ],
    ['a hub that is down until long after it', { hubs: { hub: { restarts: [[90, 300]] } } }],
    [
      'an agent and an observer that are cut off until long after it',
      { agents: { ...beside({ partitions: [[90, 300]] }).agents, b: { partitions: [[90, 300]] } } },
    ],
    ['an observer that is frozen as it begins', beside({ freezes: [[95, 105]] })],
    [
      'two observers, and a hub that restarts after it',
      { agents: observers, hubs: { hub: { restarts: [[120, 180]] } } },
    ],
    ['two observers, of which one reboots', { agents: { ...observers, two: { ...observer, reboots: [[105, 108]] } } }],
    [
      'two observers, of which one is frozen after it',
      { agents: { ...observers, two: { ...observer, freezes: [[120, 230]] } } },
    ],
    ['an observer that is restarted as it begins', beside({ restarts: [[95, 105]] })],
  ])('one overlap is one, also once its tenures are forgotten, with %s', async (_, world) => {
    const { pages, hub } = await play({ truth: { a: [[0, 110]], b: [[100, Infinity]] }, ...world }, 380);
    expect(pages).toHaveLength(1);
    expect(alertsOf(hub)).toHaveLength(1);
  });

  test.each([
    ['at once, if the hub has no other view of a member', { a: {} }, 105],
    ['within five minutes, if the hub missed it', { a: {}, b: { silent: { b: [[99, 103]] } } }, 395],
  ])('an observer that is cut off from the hub pages by itself %s', async (_, agents, by) => {
    const cutOff = { ...observer, partitions: [[90, Infinity]] };
    const { pages } = await play({ truth: overlapsAt(100), agents: { ...agents, cutOff } }, by);
    expect(pages).toMatchObject([{ judge: expect.stringContaining('cutOff') }]);
  });

  test("an observer's split brain pages even if the hub, going by other configs, calls it fenced", async () => {
    const truth = { a: [[0, 110, 1]], b: [[100, Infinity, 2]] };
    for (const asksApart of [0.1, 0.3, 0.7, 1.1, 1.7]) {
      const agents = { observer, a: { fenced: true }, b: { fenced: true } };
      expect((await play({ truth, agents, hubs: { hub: { asksApart } } }, 125)).pages).toHaveLength(1);
    }
  });

  test.each(['a', 'b'])(
    'a short overlap does not wait for another round when the reply of %s is slow',
    async (slow) => {
      let late = 1;
      const exchangeTakes = (sent) => (sent > 100 && late-- > 0 ? [0.1, 0.1] : [0.001, 0.001]);
      const agents = { [slow === 'a' ? 'b' : 'a']: { edges: true }, [slow]: { edges: true, exchangeTakes } };
      const { pages } = await play(
        { truth: { a: [[0, 99.75]], b: [[99.7, Infinity]] }, agents, hubs: { hub: { asksApart: 0.7 } } },
        110,
      );
      expect(pages).toHaveLength(1);
      expect(pages[0].at).toBeLessThan(103);
    },
  );

  test.each([
    ['before', 100],
    ['after', 100.25],
  ])('a short overlap is proven though the answer %s it was slow', async (_, slow) => {
    const answerTakes = (sent) => (Math.abs(sent - slow) < 0.1 ? [0.04, 0.04] : [0.001, 0.001]);
    const agents = { a: { edges: true, phase: 0, answerTakes }, b: { edges: true, phase: 0, answerTakes } };
    const { pages } = await play({ truth: { a: [[0, 100.17]], b: [[100.15, Infinity]] }, agents }, 110);
    expect(pages).toHaveLength(1);
  });

  test('an overlap in a partition pages though its agents are then heard only once', async () => {
    const agents = {
      a: { reboots: [[131, Infinity]] },
      b: {
        partitions: [
          [90, 140],
          [141.2, Infinity],
        ],
      },
    };
    const { pages } = await play({ truth: { a: [[0, 130]], b: [[100, Infinity]] }, agents }, 160);
    expect(pages).toHaveLength(1);
  });

  test('each handover counts once as possible, though a third agent is cut off for a while', async () => {
    const truth = {
      a: [
        [0, 20],
        [40, Infinity],
      ],
      b: [[20, 40]],
      c: [],
    };
    const { hub } = await play({ truth, agents: { a: {}, b: {}, c: { partitions: [[10, 70]] } } }, 100);
    expect([...hub.judge.cases.values()][0].counts).toEqual({ proven: 0, possible: 2 });
  });

  test("the greatest length covers a freeze of the overlap's only observer", async () => {
    const agents = { observer: { ...observer, freezes: [[110, 120]] } };
    const { hub } = await play({ truth: { a: [[0, 130]], b: [[100, Infinity]] }, agents }, 150);
    expect(pageOf(hub).groups[0].overlaps[0].length.hi).toBeGreaterThanOrEqual(30);
  });

  test('an overlap stays exported for most of a day, and says when it was', async () => {
    const { hub } = await play(
      { truth: overlapsAt(100), agents: { a: { interval: 0.5 }, b: { interval: 0.5 } } },
      7300,
    );
    expect(alertsOf(hub)).toMatchObject([
      { value: expect.closeTo(7198, -1), labels: { text: expect.stringContaining('At 2026-03-01 14:01:40 UTC') } },
    ]);
  });

  test('keep two clusters with one election name apart', async () => {
    const [eu, us] = [{ cluster: { cluster: 'eu' } }, { cluster: { cluster: 'us' } }];
    const truth = { ...overlapsAt(100), c: [[0, Infinity]] };
    const { pages } = await play({ truth, agents: { a: eu, b: eu, c: us } }, 120);
    expect(pages).toMatchObject([{ agent_cluster: 'eu', members: 'a, b' }]);
  });
});

test('a hub knows who gave up the lead, with no scrape in between and after its own restart', async () => {
  const vacated = async (world) =>
    (await play(world, 60)).hub.samples().find(({ name }) => name === 'skewwatch_election_vacated_members')?.value;
  const truth = { a: [[0, 20]], b: [] };
  expect(await vacated({ truth })).toBe(2);
  expect(await vacated({ truth, hubs: { hub: { restarts: [[30, 40]] } } })).toBe(2);
  expect(await vacated({ truth: { a: [], b: [] } })).toBeUndefined();
});

test.each([
  ['took over', { a: [[100, Infinity]], b: [[0, 110]] }],
  ['led all along', { a: [[0, Infinity]], b: [[100, 110]] }],
])('a restarted hub remembers a leader that %s, and whose agent it follows no more', async (_, truth) => {
  const agents = { a: { partitions: [[115, Infinity]] }, b: {}, c: {} };
  const { hub } = await play({ truth: { ...truth, c: [] }, agents, hubs: { hub: { restarts: [[135, 140]] } } }, 160);
  hub.followers.shift();
  const series = hub.samples();
  expect(series.find(({ name }) => name === 'skewwatch_election_judged_members').value).toBe(2);
  expect(series.filter(({ name }) => name === 'skewwatch_election_vacated_members')).toEqual([]);
});

test('a new hub does not take the last leader in the journals that are left for the last of all', async () => {
  const agents = { a: { partitions: [[30, Infinity]] }, b: {}, c: {} };
  const vacated = (hub) => hub.samples().filter(({ name }) => name === 'skewwatch_election_vacated_members');
  const hubs = { hub: { from: 40 } };
  const { hub } = await play({ truth: { a: [[21, Infinity]], b: [[0, 20]], c: [] }, agents, hubs }, 60);
  hub.followers.shift();
  expect(vacated(hub)).toEqual([]);

  // It saw b give way, but the agent that it has never heard may watch the successor.
  const later = await play({ truth: { a: [[51, Infinity]], b: [[0, 50]], c: [] }, agents, hubs }, 60);
  expect(vacated(later.hub)).toEqual([]);
  later.hub.followers.shift();
  expect(vacated(later.hub)).toHaveLength(1);
});

test('a hub holds no more evidence after an hour of flapping than after ten minutes', async () => {
  const turns = (offset) => Array.from({ length: 180 }, (_, turn) => [offset + turn * 20, offset + turn * 20 + 10]);
  const held = async (until) => {
    const { evidence } = (await play({ truth: { a: turns(0), b: turns(10) } }, until)).hub.judge;
    const lanes = [...evidence.groups.values()].flatMap((group) => [...group.lanes.values()]);
    const exchanges = [...evidence.bases.values()].flatMap((base) =>
      [...base.exchanges.values()].flatMap(({ anchors }) => anchors),
    );
    return lanes.flatMap(({ tenures }) => tenures).length + exchanges.length;
  };
  expect(await held(3600)).toBeLessThan(1.2 * (await held(600)));
});

test('over random agents, delays, outages and clock faults, the true overlap lies within the stated bounds', async () => {
  const seconds = (min, max) => fc.integer({ min: min * 1000, max: max * 1000 }).map((ms) => ms / 1000);
  const sometimes = (span) => fc.array(span, { maxLength: 1 });
  const span = (longest) =>
    fc.tuple(seconds(10, 70), seconds(0.1, longest)).map(([from, length]) => [from, from + length]);
  const delays = fc.array(fc.oneof({ arbitrary: seconds(0, 0.003), weight: 8 }, seconds(0, 0.6)), {
    minLength: 31,
    maxLength: 31,
  });
  const cycling = (list) => (t) => [list[Math.floor(t * 7) % list.length], list[Math.floor(t * 11) % list.length]];
  // The stated assumption: between two exchanges a clock does not both fall behind and catch up, beyond the drift.
  const fault = fc.oneof(
    fc.record({ slews: seconds(-0.2, 0.2).map((rate) => [[0, Infinity, rate / 1000]]) }),
    fc.record({ freezes: sometimes(span(20)) }),
    fc.record({ restarts: sometimes(span(10)) }),
    fc.record({ reboots: sometimes(span(10)) }),
    fc.record({ stalls: sometimes(span(5)) }),
  );
  const agent = fc
    .tuple(
      fault,
      fc.record({
        edges: fc.boolean(),
        ahead: seconds(-99, 99),
        partitions: sometimes(span(30)),
        steps: sometimes(fc.tuple(seconds(5, 70), seconds(-40, 40))),
        answerTakes: delays.map(cycling),
        exchangeTakes: delays.map(cycling),
      }),
    )
    .map((parts) => Object.assign({}, ...parts));
  const hub = fc.oneof(
    fc.record({ restarts: sometimes(span(30)) }),
    fc.record({ reboots: sometimes(span(30)) }),
    fc.record({ freezes: sometimes(span(30)) }),
    fc.record({ steps: sometimes(fc.tuple(seconds(5, 70), seconds(-40, 40))) }),
  );
  let proven = 0;
  const property = fc.asyncProperty(
    agent,
    agent,
    hub,
    fc.oneof(fc.constant(0), seconds(-1, 8)),
    async (a, b, faults, truth) => {
      const world = { truth: { a: [[5, 40 + truth]], b: [[40, Infinity]] }, agents: { a, b }, hubs: { hub: faults } };
      const played = await play(world, 110);
      const splits = pageOf(played.hub).groups.flatMap(({ overlaps }) => overlaps.filter(isSplitBrain));
      if (truth <= 0) expect([played.pages, splits]).toEqual([[], []]);
      expect(played.pages.length).toBeLessThanOrEqual(1);
      for (const { length, ongoing, unseenStart } of splits) {
        expect(length.lo).toBeLessThanOrEqual(truth);
        if (!ongoing && !unseenStart) expect(length.hi).toBeGreaterThanOrEqual(truth);
      }
      proven += played.pages.length;
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 200 });
  expect(proven).toBeGreaterThan(50);
});

describe('answers that come late', () => {
  const random = (seed) => {
    let state = seed;
    return () => {
      state = (state * 1_103_515_245 + 12_345) % 2 ** 31;
      return state / 2 ** 31;
    };
  };
  const slowly = (next) => () => {
    const [takes, share] = [0.2 + 0.7 * next(), next()];
    return [takes * share, takes * (1 - share)];
  };
  const starved = (until, phase) =>
    Array.from({ length: until }, (_, second) => [second + phase, second + phase + 0.9]);
  const sorts = {
    'members that answer in 200 to 900 ms': (seed) => ({ answerTakes: slowly(random(seed)) }),
    'a daemon that is stopped for 900 ms of each second': (seed) => ({ stalls: starved(130, random(seed)()) }),
  };
  const setUps = (late, seed) =>
    seed % 2 === 0
      ? { agents: { central: { members: ['a', 'b'], ...late(seed) } }, hubs: {} }
      : { agents: { a: late(seed), b: late(seed + 999) } };
  const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1);
  const [slow, stopped] = Object.keys(sorts);

  test.each([
    [slow, 5],
    [stopped, 10],
  ])('%s hide no overlap of %i s, at a handover or in the middle of a tenure', async (sort, length) => {
    for (const seed of seeds(40)) {
      const at = 40 + seed / 7;
      const truth =
        seed % 4 < 2 ? { a: [[0, at + length]], b: [[at, Infinity]] } : { a: [[0, Infinity]], b: [[at, at + length]] };
      expect((await play({ truth, ...setUps(sorts[sort], seed) }, 85)).pages, `seed ${seed}`).toHaveLength(1);
    }
  });

  test.each([slow, stopped])('%s make no page of clean handovers, however quick', async (sort) => {
    for (const seed of seeds(40)) {
      const length = [0.4, 1, 2, 3.5, 10][seed % 5];
      const turns = (offset) =>
        Array.from({ length: 60 / length / 2 }, (_, turn) => [
          40 + (2 * turn + offset) * length,
          40 + (2 * turn + offset + 1) * length,
        ]);
      const truth = { a: [[0, 40], ...turns(1)], b: turns(0) };
      // Two daemons that are both stopped in step with such flapping each hear nothing but yes, and break the stated assumption.
      if (sort === stopped && seed % 2 === 1 && length < 3) continue;
      expect((await play({ truth, ...setUps(sorts[sort], seed) }, 125)).pages, `seed ${seed}`).toEqual([]);
    }
  });

  test.each([slow, stopped])('%s raise the floor above any overlap that is missed, and check warns', async (sort) => {
    for (const seed of seeds(30)) {
      const length = 0.5 + seed / 6;
      const { central, pages } = await play(
        { truth: { a: [[0, Infinity]], b: [[40, 40 + length]] }, ...setUps(sorts[sort], 2 * seed) },
        60,
      );
      const floor = central.samples().find(({ name }) => name === 'skewwatch_election_detection_floor_seconds').value;
      if (pages.length === 0) expect(floor, `seed ${seed}`).toBeGreaterThan(length);
      expect(diagnose(central.status()).map(({ code }) => code)).toContain('floor_high');
    }
  });
});

describe('the words', () => {
  const told = async (world, until = 140) => {
    const { hub, pages } = await play(world, until);
    return { first: pages[0], last: alertsOf(hub)[0].labels };
  };
  const split = { a: [[0, Infinity]], b: [[100, Infinity]] };

  test('blame nobody for having claimed first', async () => {
    const { first, last } = await told({ truth: split });
    expect([first.stale_member, last.stale_member]).toEqual(['', '']);
    expect(last.text).toMatch(/Which one is stale cannot be told so far\..*Stop neither/);
  });

  test.each([
    ['was paused', { silent: { a: [[80, 120]] } }, /a gave no answer for 40/],
    ['was on a frozen VM', { freezes: [[80, 120]] }, /Likely cause: a was frozen for 40 s/],
    ['crashed with its host', { reboots: [[80, 120]] }, /a gave no answer for/],
  ])('blame, from the first page on, a leader that %s and came back', async (_, a, cause) => {
    const { first } = await told({ truth: split, agents: { a, b: {} } });
    expect(first.stale_member).toBe('a');
    expect(first.text).toMatch(
      /b \(on host-b\) began to lead at 2026-03-01 14:01:40 UTC, while a \(on host-a\) gave no answer/,
    );
    expect(first.text).toMatch(cause);
  });

  test('do not blame a member that was elected while it could not be seen', async () => {
    const { last } = await told({ truth: split, agents: { a: {}, b: { silent: { b: [[80, 120]] } } } });
    expect(last.stale_member).toBe('');
  });

  test('do not blame a leader whose every answer is slow, or whose probes keep failing', async () => {
    const flaky = Array.from({ length: 30 }, (_, turn) => [2 + turn * 4.2, 5 + turn * 4.2]);
    for (const a of [{ answerTakes: () => [0.1, 1.4] }, { silent: { a: flaky } }])
      for (const at of [99, 100, 100.5, 101])
        expect((await told({ truth: { ...split, b: [[at, Infinity]] }, agents: { a, b: {} } })).last.stale_member).toBe(
          '',
        );
  });

  test("do not blame a leader for its agent's restart", async () => {
    expect((await told({ truth: split, agents: { a: { restarts: [[80, 120]] }, b: {} } })).last.stale_member).toBe('');
  });

  test('blame the older term, but not the older timeline', async () => {
    const truth = { a: [[0, Infinity, 1]], b: [[100, Infinity, 2]] };
    expect((await told({ truth })).first.text).toContain('The stale one is a: it has term 1, and b has term 2.');
    const claim = (name) => ({ timeline: name === 'a' ? 1 : 2 });
    const { last } = await told({ truth, agents: { a: { claim }, b: { claim } } });
    expect(last).toMatchObject({ stale_member: '', text: expect.stringContaining('b is on timeline 2') });
  });

  test('say how much each side wrote', async () => {
    const claim = (name, t) => ({
      position:
        1000 +
        (name === 'a'
          ? 10 * Math.floor(Math.min(t, 110))
          : t < 100
            ? 10 * Math.floor(t)
            : 1000 + 500 * Number(t > 104)),
    });
    const { hub } = await play(
      { truth: { a: [[0, 110.5]], b: [[100, Infinity]] }, agents: { a: { claim }, b: { claim } } },
      140,
    );
    const [{ overlap }] = critical(findingsIn(pageOf(hub)));
    expect(overlap.parties.map(({ wrote }) => Math.round(wrote / 100))).toEqual([1, 5]);
  });

  test("name a standing skew of the successor's clock", async () => {
    const { first } = await told({ truth: split, agents: { a: {}, b: { ahead: 180 } } });
    expect(first.text).toContain("Likely cause: b's clock was 3 min ahead of a's.");
  });

  test('name a step from early in a long tenure, in the alert and in the report', async () => {
    const world = {
      truth: { a: [[0, 1902]], b: [[1900, Infinity]] },
      agents: { a: { ahead: 2, steps: [[100, -2]] }, b: {} },
    };
    const { hub, pages } = await play(world, 1920);
    const cause = "Likely cause: a's clock stepped back 2 s, 30 min before the overlap began.";
    expect(pages[0].text).toContain(cause);
    for (const [finding] of Object.values(await verdictsOf(hub))) expect(finding.details).toContain(cause);
  });

  test('say for how long a clock was watched', async () => {
    const { first } = await told({ truth: { a: [[0, 4]], b: [[3, Infinity]] } }, 20);
    expect(first.text).toMatch(
      /No step of a's clock was seen in the [23](\.\d+)? s that it was watched, of the 10 min before/,
    );
  });

  test('count the time in which no daemon ran toward the longest that an overlap can have been', async () => {
    const world = {
      truth: { a: [[0, 110]], b: [[102, Infinity]] },
      agents: { central: { members: ['a', 'b'], restarts: [[100, 112]] } },
      hubs: {},
    };
    const { central } = await play(world, 130);
    const page = pageOf(central);
    expect(page.groups[0].overlaps).toMatchObject([
      { certainty: 'possible', length: { hi: expect.toSatisfy((hi) => hi >= 8) } },
    ]);
    expect(findingsIn(page)[0].level).toBe('warning');
  });

  test('call a fenced leader that lingers for ten minutes a split brain, everywhere', async () => {
    const fenced = { fenced: true, resignsWithin: 60 };
    const world = { truth: { a: [[0, 700, 7]], b: [[100, Infinity, 8]] }, agents: { a: fenced, b: fenced } };
    const { hub, pages } = await play(world, 720);
    expect(pages).toMatchObject([{ stale_member: 'a', at: expect.closeTo(162, -1) }]);
    for (const findings of Object.values(await verdictsOf(hub)))
      expect(findings).toMatchObject([{ level: 'critical' }]);
  });
});

test("check warns of clocks that use up a lease's margin, and of a margin that it cannot measure", async () => {
  const config = { lease_margin: 60 };
  const codes = async (world, judge) =>
    diagnose((await play({ truth: { a: [[0, Infinity]], b: [] }, ...world }, 10))[judge].status()).map(
      ({ code }) => code,
    );
  expect(await codes({ agents: { a: { config }, b: { config, ahead: 300 } } }, 'hub')).toContain('lease_margin_low');
  expect(await codes({ agents: { a: { config }, b: { config, ahead: 3 } } }, 'hub')).toEqual(['no_source']);
  expect(await codes({ agents: { central: { members: ['a', 'b'], config } }, hubs: {} }, 'central')).toContain(
    'margin_unmeasured',
  );
});
