import { leaderMetrics as leader } from '../../../src/election/metrics.ts';
import { verdictMetrics as verdict } from '../../../src/fleet/metrics.ts';
import { annotation } from '../parts/dashboard.ts';
import { type Layout, stat } from '../parts/panels.ts';
import { countOf, judged, moment, overRange, per, series, throughout } from '../parts/promql.ts';
import { table } from '../parts/table.ts';

const OVERLAP = 'election, overlap';
const CHOSEN = 'election=~"$election"';

/** One series for each chosen election that some daemon judges now. */
export const elections = judged('election', verdict.judgedMembers, [CHOSEN]);
export const electionsInRange = judged('election', verdict.judgedMembers, [CHOSEN], (s) => overRange('last', s));

const endOf = (labels: string) => judged(labels, verdict.overlapAge, [CHOSEN], moment);

/** A daemon gives the bounds of an election's last overlap only. This ties them to that overlap's id. */
const boundOf = (metric: typeof verdict.overlap) =>
  `${judged('election', metric, [CHOSEN])} + on (cluster, election) group_right () 0 * topk by (cluster, election) (1, ${endOf(OVERLAP)})`;

/** An overlap stays exported for most of a day, so those that ended before the time range are dropped. */
const rangeStart = '$__from / 1000';
const ends = `(${throughout('max', endOf(OVERLAP))} >= ${rangeStart})`;
const lengths = `(${throughout('max', boundOf(verdict.overlap))} and ${ends})`;

/** The elections with an overlap in the time range. The value is when their last one ended. */
export const overlapped = per('election', ends);

/**
 * The overlaps that touch the stretch from a graph's point to its next. This reads what was known at the end of the
 * range, so a mark stands where the overlap happened and not at the later scrape that told of it.
 */
export const overlapping = `(${ends} - ${lengths} or ${ends}) < time() + $__interval_ms / 1000 and ${ends} >= time()`;

const answering = per('election, member', `${series(leader.isLeader, CHOSEN)} unless ${series(leader.alias, CHOSEN)}`);
/** Elections whose members no one daemon sees all of, as in `ElectionUnbracketed`. */
const unbracketed = `${per('election', answering, 'count')} > ${elections}`;

export const splitBrains = () =>
  stat({
    title: 'Had two leaders',
    description:
      'Elections with a proven overlap in the time range, however short. It is unknown while no election is watched, or no daemon sees all the members of one: add a hub.',
    expr: countOf('election', overlapped, `(${elections}) unless on () (${unbracketed})`),
    levels: ['green', [1, 'red']],
    empty: 'Unknown',
  });

export const longestOverlap = () =>
  stat({
    title: 'Longest overlap',
    description: 'Two members provably led at once for at least this long, in the time range.',
    expr: `max(${lengths})`,
    unit: 's',
    levels: ['red'],
    empty: 'None proven',
  });

export function overlapTable(layout: Layout) {
  const inRange = (pick: string, expr: string) => `(${expr} or ${throughout(pick, expr)}) and ${ends}`;
  return table({
    ...layout,
    title: 'Proven overlaps',
    description:
      'Newest first. Click an end to see its timeline. There is no upper bound if the start or the end was not seen. An overlap proves two beliefs, not conflicting writes.',
    labels: ['election'],
    columns: [
      {
        title: 'Proven until',
        expr: `round(1000 * (${inRange('max', endOf(OVERLAP))}))`,
        unit: 'dateTimeAsIso',
        opensTimeline: true,
      },
      { title: 'At least', expr: inRange('max', boundOf(verdict.overlap)), levels: ['red'] },
      { title: 'At most', expr: inRange('last', boundOf(verdict.overlapAtMost)) },
    ],
    empty: 'No overlap was proven in this time range',
  });
}

export function accountTable(layout: Layout) {
  const labels = `${OVERLAP}, stale_member, text`;
  // An overlap is reworded as evidence arrives, and two hubs may word it differently. The last wording wins.
  const lastSeen = judged(labels, verdict.overlapAge, [CHOSEN], (selector) => `timestamp(${selector})`);
  const wording = `topk by (cluster, ${OVERLAP}) (1, ${lastSeen} or ${throughout('max', lastSeen)})`;
  return table({
    ...layout,
    title: 'What happened',
    description:
      "Each overlap in the daemon's words, newest first. No member is named stale unless the evidence shows it.",
    labels: ['election', 'stale_member', 'text'],
    columns: [{ title: 'Rank', expr: `0 * ${wording} + on (cluster, ${OVERLAP}) group_left () ${ends}`, hidden: true }],
    empty: 'No overlap was proven in this time range',
  });
}

export const overlapAnnotation = () =>
  annotation({
    name: 'Overlaps',
    expr: `1000 * (${ends} >= time() < time() + $__interval_ms / 1000)`,
    title: 'Two leaders in {{election}}',
    color: 'red',
    exact: true,
  });
