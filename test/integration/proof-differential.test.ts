import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { shift } from '../../src/core/bracket.ts';
import { findOverlaps } from '../rig/overlaps.ts';
import { prometheus } from '../rig/prometheus.ts';
import { evaluateRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';
import { scrapedSeries } from '../rig/world.ts';

const MEMBERS = ['a', 'b', 'c'];
/** What the rules may lose beside the daemon's proof: two scrapes of 2 ms, and 2 ms of slack on each. */
const BRACKETS = 0.008;

const seconds = (min, max) => fc.integer({ min: min * 1000, max: max * 1000 }).map((ms) => ms / 1000);

const histories = fc.record({
  turns: fc.array(
    fc.record({
      next: fc.integer({ min: 1, max: 2 }),
      scrapes: seconds(0.6, 3),
      overlap: fc.oneof({ arbitrary: seconds(-0.3, 0), weight: 4 }, seconds(0, 0.06), seconds(0, 0.4)),
      newTerm: fc.boolean(),
    }),
    { minLength: 2, maxLength: 5 },
  ),
  fenced: fc.boolean(),
  edges: fc.boolean(),
  lostScrape: fc.tuple(fc.constantFrom(...MEMBERS), seconds(3, 12)),
});

function worldOf({ turns, fenced, edges, lostScrape }, interval) {
  const truth = { a: [[0, Number.POSITIVE_INFINITY, 1]], b: [], c: [] };
  let [holder, time, term] = [0, 3 * interval, 1];
  for (const turn of turns) {
    time += Math.max(turn.scrapes * interval, 1.5);
    truth[MEMBERS[holder]].at(-1)[1] = time + turn.overlap;
    holder = (holder + turn.next) % MEMBERS.length;
    term += turn.newTerm ? 1 : 0;
    truth[MEMBERS[holder]].push([time, Number.POSITIVE_INFINITY, term]);
  }
  const partitions = (member) =>
    member === lostScrape[0] ? [[lostScrape[1] * interval, (lostScrape[1] + 1) * interval]] : [];
  const agents = MEMBERS.map((member) => [member, { fenced, edges, interval: 0.05, partitions: partitions(member) }]);
  return { truth, fenced, agents: Object.fromEntries(agents) };
}

/** The longest split brain that the TypeScript proof finds in the daemons' journals, put on the true time axis. */
function provenInTypeScript(daemons, fenced) {
  const tenures = Object.values(daemons).flatMap((daemon) => {
    daemon.flush();
    const events = daemon.journal.map(({ event }) => event).filter((event) => event.type === 'tenure');
    const toTrue = (bracket) => shift(bracket, -daemon.uptime(0));
    return [...new Map(events.map(({ tenure }) => [tenure.serial, tenure])).values()].map((tenure) => ({
      ...tenure,
      start: toTrue(tenure.start),
      end: toTrue(tenure.end),
    }));
  });
  const lengths = findOverlaps(tenures, fenced).flatMap((o) => (o.proven && !o.fenced ? [o.length.lo] : []));
  return lengths.length > 0 ? Math.max(...lengths) : undefined;
}

describeWith([prometheus], 'the rules against the TypeScript proof, on random histories', () => {
  test.each([
    [1, 1],
    [5, 15],
    [15, 15],
    [15, 5],
    [60, 60],
  ])('scraped every %d s and evaluated every %d s', async (interval, evaluation) => {
    const until = 24 * interval + 30;
    const grid = interval === 1 ? 1 : interval / 5;
    const elections = fc.sample(histories, { seed: interval + evaluation, numRuns: 30 }).map((history, index) => {
      const world = worldOf(history, interval);
      const { series, daemons } = scrapedSeries(`e${index}`, world, { until, interval, grid });
      return { name: `e${index}`, history, series, proven: provenInTypeScript(daemons, world.fenced) };
    });
    const { samples } = await evaluateRules('leader', {
      series: elections.flatMap(({ series }) => series),
      grid,
      interval: evaluation,
      queries: [[until, 'max_over_time(skewwatch:proven_overlap_seconds[1d])']],
    });

    for (const { name, history, proven } of elections) {
      const paged = samples[0].find((sample) => sample.labels.election === name)?.value;
      const story = JSON.stringify({ paged, proven, history });
      if (proven > BRACKETS + 1e-6) expect(paged, story).toBeDefined();
      if (paged !== undefined) expect(paged, story).toBeLessThanOrEqual(proven ?? -1);
    }
    expect(samples[0].length).toBeGreaterThan(2);
    expect(samples[0].length).toBeLessThan(elections.length - 2);
  });
});
