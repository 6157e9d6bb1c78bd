import type { Metric } from '../../src/core/metric.ts';
import { leaderMetrics as leader } from '../../src/election/metrics.ts';
import { verdictMetrics as verdict } from '../../src/fleet/metrics.ts';
import { dashboard } from './parts/dashboard.ts';
import { graph, stat, timeline } from './parts/panels.ts';
import { countOf, judged, overRange, per } from './parts/promql.ts';
import { table } from './parts/table.ts';
import {
  CLAIMS,
  leaderless,
  MEMBER,
  MEMBER_LEGEND,
  memberStates,
  memberTimeline,
  ofElections,
  ofShownMembers,
  ofTroubledElections,
  TROUBLED,
} from './topics/elections.ts';
import {
  accountTable,
  elections,
  longestOverlap,
  overlapAnnotation,
  overlapTable,
  splitBrains,
} from './topics/overlaps.ts';

const byMember = (metric: Metric) => per(MEMBER, ofElections(metric));

const stats = [
  splitBrains(),
  longestOverlap(),
  leaderless(),
  stat({
    title: 'Members not answering',
    description: 'Such a member may or may not be leading.',
    expr: countOf(MEMBER, `${byMember(leader.memberUp)} == 0`, elections),
    levels: ['green', [1, 'orange']],
    empty: 'No elections',
  }),
  stat({
    title: 'Detection floor',
    description: 'Any longer overlap is proven; a shorter one may be missed.',
    expr: `max(${judged('election', verdict.detectionFloor, ['election=~"$election"'])})`,
    unit: 's',
    levels: ['text'],
    empty: 'Unknown',
  }),
  stat({
    title: 'Elections',
    description: 'The chosen elections that report now.',
    expr: `count(${elections})`,
    levels: ['text'],
    empty: 'No elections',
  }),
];

const holders = timeline({
  title: "The store's holder",
  description: `Who should lead, by the lease or lock itself, in ${TROUBLED}.`,
  height: 6,
  expr: ofTroubledElections(per('election, holder', ofElections(leader.storeHolder))),
  anyLane: ofTroubledElections(overRange('last', ofElections(leader.storeHolder))),
  legend: '{{cluster}} {{election}}/{{holder}}',
  states: { 1: ['holds', 'blue'] },
  empty: 'No store names a holder',
});

const terms = graph({
  title: 'Terms',
  description: `The term that each member reports, in ${TROUBLED}. A leader below the others is stale.`,
  unit: 'none',
  aligned: true,
  height: 7,
  lines: [
    { expr: ofShownMembers(byMember(leader.term)), legend: MEMBER_LEGEND },
    {
      expr: ofTroubledElections(per('election', ofElections(leader.storeTerm))),
      legend: '{{cluster}} {{election}} store',
      color: 'blue',
      dashed: true,
    },
  ],
  empty: 'No term is reported',
});

const members = table({
  title: 'Members now',
  description:
    "Every member of the chosen elections, the troubled ones first. The clock offset is against its daemon's.",
  height: 10,
  labels: ['election', 'member'],
  columns: [
    { title: 'Rank', expr: `10 + (${ofTroubledElections(memberStates())}) or ${memberStates()}`, hidden: true },
    { title: 'State', expr: memberStates(), states: { ...CLAIMS, 0: ['follower', 'text'] } },
    { title: 'Term', expr: byMember(leader.term), unit: 'none' },
    {
      title: 'Accepts writes',
      expr: byMember(leader.acceptsWrites),
      states: { 0: ['no', 'text'], 1: ['yes', 'green'] },
    },
    { title: 'Takeovers', expr: byMember(leader.tenures), unit: 'none' },
    { title: 'Clock offset', expr: byMember(leader.clockOffset) },
  ],
  empty: 'No member is watched',
});

export const leadersDashboard = dashboard({
  name: 'leaders',
  title: 'Multiple leaders',
  question: 'Who led, and did two ever lead at once?',
  filters: ['election'],
  annotations: [overlapAnnotation()],
  panels: [
    ...stats,
    overlapTable({ height: 5 }),
    accountTable({ height: 7 }),
    memberTimeline({ height: 11 }),
    holders,
    terms,
    members,
  ],
});
