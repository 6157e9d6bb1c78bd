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
      const finding = findings.find(({ overlap }) => overlap.members.toSorted().join(', ') === alert.labels.members);
      const { length, ongoing, stale = '', incident } = finding.overlap;
      expect([finding.level, stale, incident], name).toEqual([
        'critical',
        alert.labels.stale_member,
        alert.labels.overlap,
      ]);
      expect(length.lo, name).toBeLessThanOrEqual(truth);
      expect(ongoing, name).toBe(truth === Infinity);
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

test('a hub holds no more evidence after an hour of flapping than after ten minutes', async () => {
  const turns = (offset) => Array.from({ length: 180 }, (_, turn) => [offset + turn * 20, offset + turn * 20 + 10]);
  const held = async (until) => {
    const { evidence } = (await play({ truth: { a: turns(0), b: turns(10) } }, until)).hub.judge;
    const lanes = [...evidence.groups.values()].flatMap((group) => [...group.lanes.values()]);
    const exchanges = [...evidence.bases.values()].flatMap((base) => [...base.exchanges.values()].flat());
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
