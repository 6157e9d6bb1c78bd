import { describe, expect, test } from 'vitest';
import { diagnose } from '../../src/daemon/diagnose.ts';
import { Evidence } from '../../src/fleet/evidence.ts';
import { forgetOld } from '../../src/fleet/forgetting.ts';
import { JournalReader } from '../../src/fleet/journal-reader.ts';
import { merge } from '../../src/fleet/merge.ts';
import { findingsIn } from '../../src/report/findings.ts';
import { play } from '../rig/world.ts';

// What a daemon meets in weeks of running: its own forgetting, and hosts that reboot, move and go out of reach.

const DAY = 86_400;
const split = { a: [[0, Infinity]], b: [[100, Infinity]] };
const alertsOf = (daemon) => daemon.samples().filter(({ name }) => name === 'skewwatch_overlap_age_seconds');
const provenBy = (daemon) => daemon.samples().find(({ labels }) => labels.certainty === 'proven').value;
const overlapsOf = (daemon) => daemon.judge.judgements().flatMap(({ overlaps }) => overlaps);
const codesOf = (daemon) => diagnose(daemon.status()).flatMap(({ level, code }) => (level === 'ok' ? [] : code));
/** Time passes quickly while every daemon is stalled. */
const skipping = (...stalls) => ({ agents: { a: { stalls }, b: { stalls } }, hubs: { hub: { stalls } } });

function reportOn(daemon, { running }) {
  const evidence = new Evidence();
  const reader = new JournalReader(evidence);
  for (const record of daemon.journal) reader.add(record);
  const now = daemon.clock.wall();
  reader.finish(running ? { sent: now, received: now, value: structuredClone(daemon.status()) } : undefined);
  return findingsIn(merge(evidence));
}

describe('forgetting', () => {
  test('does not make news of an overlap that is no longer exported', async () => {
    const { hub } = await play({ truth: { ...split, b: [[100, 103]] }, ...skipping([300, 82_850]) }, 83_100);
    expect([provenBy(hub), alertsOf(hub), codesOf(hub)]).toEqual([1, [], []]);
  });

  test('does not count an overlap again that was dropped to make room', async () => {
    const b = Array.from({ length: 270 }, (_, turn) => [20 + turn * 2, 21 + turn * 2]);
    // All reach the hub at once, and a third agent's silence keeps their tenures.
    const agents = { a: {}, b: { partitions: [[10, 570]] }, c: { partitions: [[10, Infinity]] } };
    const { hub, pages } = await play({ truth: { a: split.a, b, c: [] }, agents }, 590);
    expect([provenBy(hub), pages.length]).toEqual([270, 1]);
  });

  test.each([
    ['never silent for a day', [300, 60_000], [60_100, 120_000], [120_100, 199_900]],
    ['silent for over a day', [300, 90_000], [90_100, 199_900]],
  ])('leaves no false bound on an overlap of two days, with agents that are %s', async (_, ...stalls) => {
    const { hub, pages } = await play({ truth: { ...split, a: [[0, 200_000]] }, ...skipping(...stalls) }, 200_200);
    const [{ length, unseenStart, ongoing }] = overlapsOf(hub);
    expect([pages.length, ongoing]).toEqual([1, false]);
    expect(unseenStart ? Infinity : length.hi).toBeGreaterThanOrEqual(199_900);
  });

  test('lets go of members that have left, but not of those behind a partition', () => {
    const evidence = new Evidence();
    const own = new JournalReader(evidence);
    const note = (reader, uptime, member) =>
      reader.add({ host: 'h', epoch: 'e', uptime, wall: uptime, event: { type: 'member', election: 'e', member } });
    note(own, 0, 'replaced');
    note(own.agent('agent'), DAY / 2, 'cut off');
    note(own, DAY + 1, 'new');
    forgetOld(evidence, own, own.coverage.reach[0].base.time(DAY + 1) - 1000);
    expect([...evidence.group('election', 'e').lanes.keys()]).toEqual(['cut off', 'new']);
  });
});

describe('an overlap', () => {
  test.each([
    ['host is reset', { reboots: [[130, 170]] }],
    ['agent loses its journal', { restarts: [[125, 170]], wipes: [135] }],
  ])('is over once a leader whose %s is heard to say no', async (_, a) => {
    const { hub } = await play({ truth: { ...split, a: [[0, 130]] }, agents: { a, b: {} } }, 200);
    expect(alertsOf(hub)[0].labels.text).toMatch(/at least 2\d\.\d s and at most 7\d(\.\d)? s.*It is over/);
    expect(reportOn(hub, { running: false })[0].overlap.ongoing).toBe(false);
  });

  test("is over when its end is read after a reboot of the hub's host", async () => {
    const agents = { a: { restarts: [[103, 134]], wipes: [104] }, b: {} };
    const { hub } = await play(
      { truth: { ...split, a: [[0, 104]] }, agents, hubs: { hub: { reboots: [[109, 113]] } } },
      150,
    );
    expect(overlapsOf(hub)).toMatchObject([{ ongoing: false, length: { hi: expect.closeTo(35, -1) } }]);
  });

  test('fails check as it pages, though a hub that restarted has heard no agent since', async () => {
    const gone = { partitions: [[115, Infinity]] };
    const hubs = { hub: { restarts: [[120, 125]] } };
    const { hub } = await play({ truth: { ...split, b: [[100, 104]] }, agents: { a: gone, b: gone }, hubs }, 140);
    expect([alertsOf(hub).length, codesOf(hub)]).toEqual([1, ['multiple_leaders']]);
  });

  test('goes on, and ends, under one id when an agent changes its address', async () => {
    const world = { truth: { ...split, a: [[0, 300]] }, agents: { a: { movesAt: 250 }, b: {} } };
    expect(overlapsOf((await play(world, 290)).hub)).toMatchObject([{ live: true }]);
    const { hub, pages } = await play(world, 330);
    expect(pages).toHaveLength(1);
    expect(alertsOf(hub)).toMatchObject([{ value: expect.closeTo(30, -1) }]);
    expect(overlapsOf(hub)).toMatchObject([{ ongoing: false, length: { hi: expect.closeTo(201, -0.5) } }]);
  });

  test("keeps its age and its words when the hub's host comes back with a wrong clock", async () => {
    const hubs = { hub: { reboots: [[150, 180]], steps: [[160, -3600]] } };
    const { hub } = await play({ truth: { ...split, b: [[100, 104]] }, hubs }, 204);
    expect(alertsOf(hub)).toMatchObject([{ value: expect.closeTo(100, -1), labels: { stale_member: 'b' } }]);
  });

  test('is not said to begin at the moment when a member came back into view', async () => {
    const { pages } = await play({ truth: split, agents: { a: {}, b: { silent: { b: [[80, 120]] } } } }, 130);
    expect(pages[0].text).toMatch(/b \(on host-b\) was found leading .* may have begun up to 40\.\d s earlier/);
  });

  test('is not blamed on a leader because a daemon that watches it from another host rebooted', async () => {
    const agents = { observer: { members: ['a', 'c'], reboots: [[80, 120]] }, b: {} };
    const { pages } = await play({ truth: { ...split, c: [] }, agents }, 140);
    expect(pages).toMatchObject([{ stale_member: '' }]);
  });
});

describe('a store that agents read, each of which knows only its own member by name', () => {
  const reading = (store) => ({ a: { store }, b: { store } });

  test.each(['a', 'b'])('confirms %s as the leader', async (leader) => {
    const truth = { a: [], b: [], [leader]: [[0, Infinity]] };
    expect(codesOf((await play({ truth, agents: reading(() => [`id-${leader}`]) }, 20)).hub)).toEqual([]);
  });

  test.each([
    ['a', 'b'],
    ['b', 'a'],
  ])('does not count against %s that it was once slow to name it', async (elected, other) => {
    const truth = {
      [elected]: [[20, Infinity]],
      [other]: [
        [0, 20],
        [100, Infinity],
      ],
    };
    const agents = reading((t) => [`id-${t < 25 ? other : elected}`]);
    const { hub, pages } = await play({ truth, agents }, 110);
    expect(pages[0].stale_member).not.toBe(elected);
    expect(alertsOf(hub)[0].labels.stale_member).toBe(other);
  });
});

test.each([true, false])(
  "a hub's report is an all-clear only if it still heard each agent (running: %s)",
  async (running) => {
    const levelWith = async (b) =>
      reportOn((await play({ truth: { a: split.a, b: [] }, agents: { a: {}, b } }, 1300)).hub, { running })[0].level;
    expect([await levelWith({}), await levelWith({ partitions: [[50, Infinity]] })]).toEqual(['ok', 'warning']);
  },
);

test('a leader that is watched under two names is one of two leaders, not of three', async () => {
  const claim = (name) => ({ identity: name === 'b' ? 'two' : 'one' });
  const agents = { a: { claim }, vip: { claim }, b: { claim } };
  const { hub } = await play({ truth: { ...split, vip: split.a }, agents }, 120);
  expect(alertsOf(hub)).toMatchObject([{ labels: { members: 'a, b' } }]);
  agents.a.silent = { a: [[110, Infinity]] };
  const later = await play({ truth: { ...split, vip: split.a }, agents }, 160);
  expect(alertsOf(later.hub)).toMatchObject([{ value: expect.closeTo(0, -1) }]);
});
