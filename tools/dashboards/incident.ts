import { leaderMetrics as leader } from '../../src/election/metrics.ts';
import { dashboard } from './parts/dashboard.ts';
import { graph } from './parts/panels.ts';
import { per, reach, where } from './parts/promql.ts';
import { alertAnnotation, alertTimeline } from './topics/alerts.ts';
import { offsetGraph, stepAnnotation, stepGraph } from './topics/clocks.ts';
import {
  handoverAnnotation,
  MEMBER,
  MEMBER_LEGEND,
  memberHosts,
  memberTimeline,
  ofElections,
  ofTroubledElections,
  TROUBLED,
} from './topics/elections.ts';
import { skewGraph } from './topics/expiry.ts';
import { accountTable, overlapAnnotation, overlapTable } from './topics/overlaps.ts';

/** Larger faults elsewhere in the fleet must not crowd out the hosts of the members on show. */
const worstHosts = (score: string) => `topk(5, ${where(score, 'host', memberHosts)}) or topk(3, ${score})`;

const LANE = { height: 6, aligned: true };
const memberOffset = ofElections(leader.clockOffset);

const memberClocks = graph({
  ...LANE,
  title: "Members' own clocks",
  description: `For members that tell their time, in ${TROUBLED}. The daemon's clock minus the member's: a backward step of the member is a jump up.`,
  lines: [
    {
      expr: where(per(MEMBER, memberOffset), MEMBER, `topk(10, ${ofTroubledElections(reach(MEMBER, memberOffset))})`),
      legend: MEMBER_LEGEND,
    },
  ],
  empty: 'No member tells its time',
});

export const incidentDashboard = dashboard({
  name: 'incident',
  title: 'Incident review',
  question: 'What happened, and in what order?',
  filters: ['election', 'store', 'host'],
  live: false,
  annotations: [stepAnnotation(worstHosts), handoverAnnotation(), overlapAnnotation(), alertAnnotation()],
  panels: [
    overlapTable({ height: 5 }),
    accountTable({ height: 7 }),
    memberTimeline({ height: 10 }),
    stepGraph(worstHosts, LANE),
    offsetGraph(worstHosts, LANE),
    memberClocks,
    skewGraph('observed', LANE),
    skewGraph('predicted', LANE),
    alertTimeline(),
  ],
});
