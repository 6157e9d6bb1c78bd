import { HOST, type RecordingRule, type RuleContext } from '../../core/rule.ts';
import { leaderMetrics } from '../metrics.ts';
import { evidence } from '../trackers/evidence.ts';
import { current, mark, part, recorded, TO_DAEMON } from './names.ts';

const { contestStart, contestEnd, fence, pivot, rival, pair, scrape, supersededSince, superseded } = recorded;

/** One for the successor in the overlap, one for each handover after it, and one to spare. */
const RANKS = evidence.handovers + 2;

export const pivotAt = (rank: number): string => current(`${pivot}{rank="${rank}"}`);

/** The tenures of elections in which more than one member has led lately. In a calm fleet there are none. */
function contestRules({ series, scoped, thresholds }: RuleContext<'lasting_split'>): RecordingRule[] {
  // With no bracket, as over OTLP, an open tenure is placed by its sender's timestamps, less a wide margin.
  const uptimes = { start: series(leaderMetrics.tenureMark, 'mark="steady"'), end: mark('end') };
  const unbracketed = (edge: 'start' | 'end') =>
    `max without (mark) (${uptimes[edge]} + ${TO_DAEMON} ${part(scrape, 'lo')})
    ${edge === 'start' ? '+' : '-'} ${thresholds.lasting_split / 2}
    and ${series(leaderMetrics.tenureOpen)} == 1 unless ${recorded.end}`;
  return [
    {
      record: contestEnd,
      expr: `(${recorded.end} or ${unbracketed('end')})
        and on (${scoped('election')}) count by (${scoped('election')}) (count by (${scoped('election', 'member')}) (${mark('end')})) > 1`,
    },
    { record: contestStart, expr: `(${unbracketed('start')} or ${recorded.start}) and ${contestEnd}` },
  ];
}

/** Terms excuse an overlap only while the system's fence holds. */
function fenceRules({ series, scoped }: RuleContext): RecordingRule[] {
  const election = scoped('election');
  const member = scoped('election', 'member');
  const open = series(leaderMetrics.tenureOpen);
  const claimed = `max by (${member}) (${recorded.term}{fenced="true"} and ignoring (fenced) ${open} == 1)`;
  return [
    {
      record: supersededSince,
      expr: `min by (${member}) (
        (${supersededSince} or ignoring (${HOST}, server_id, epoch, slot, fenced) 0 * ${recorded.term} + time())
        and on (${member}) (${claimed} < on (${election}) group_left () max by (${election}) (${claimed}))
        )`,
    },
    // By the claim's own timestamp, since a daemon that stops pushing leaves its last sample in view.
    { record: superseded, expr: `max by (${member}) (timestamp(${open}) and ${open} == 1) - ${supersededSince}` },
    {
      record: fence,
      expr: `max without (fenced) (${recorded.term}{fenced="true"}) and ${contestEnd}
        unless on (${election}) (
        ${superseded} > on (${election}) group_left () max by (${election}) (${series(leaderMetrics.resignsWithin)})
        )`,
    },
  ];
}

/**
 * PromQL cannot join every tenure to every other. So the rules walk back from the tenure that ends last, one
 * handover a step, and test each tenure on that walk, a pivot, against all tenures of the other members.
 */
function walkRules({ scoped }: RuleContext): RecordingRule[] {
  const election = scoped('election');
  const toPivot = `on (${election}) group_left ()`;
  const ofPivot = (series: string, rank: number) => `(${series} and ignoring (rank) ${pivotAt(rank)})`;
  const ranks = Array.from({ length: RANKS }, (_, index) => index + 1);
  const before = (rank: number) => `(${contestEnd} < ${toPivot} ${pivotAt(rank)})
    <= ${toPivot} ${ofPivot(contestStart, rank)}
    unless on (${scoped('election', 'member')}) ${pivotAt(rank)}`;
  return [
    ...ranks.map((rank) => ({
      record: pivot,
      labels: { rank: String(rank) },
      expr: `topk by (${election}) (1, ${rank === 1 ? `${contestEnd} and ${contestStart}` : before(rank - 1)})`,
    })),
    ...ranks.map((rank) => ({
      record: rival,
      labels: { rank: String(rank) },
      expr: `${contestEnd} > ${toPivot} ${ofPivot(contestStart, rank)}
        and ${contestStart} < ${toPivot} ${pivotAt(rank)}
        unless on (${scoped('election', 'member')}) ${pivotAt(rank)}
        unless on (${scoped('election', 'server_id')}) ${current(`${pivot}{rank="${rank}", server_id!=""}`)}
        unless ${fence} != ${toPivot} ${ofPivot(fence, rank)}`,
    })),
  ];
}

export function proofRules(context: RuleContext<'lasting_split'>): RecordingRule[] {
  const { series, scoped } = context;
  const election = scoped('election');
  const ranked = scoped('election', 'rank');
  const outerEdge = (name: string, rank: number, side: 'lo' | 'hi') =>
    `max by (${election}) (
    (${series(leaderMetrics.tenureMark, `mark="${name}"`)} and ignoring (mark, rank) ${pivotAt(rank)})
    + ${TO_DAEMON} ${part(scrape, side)})`;
  return [
    ...contestRules(context),
    ...fenceRules(context),
    ...walkRules(context),
    {
      record: pair,
      expr: `topk by (${ranked}) (1, ${current(rival)}) or ${current(pivot)} and on (${ranked}) ${current(rival)}`,
    },
    { record: recorded.provenUntil, expr: `topk by (${election}) (1, min by (${ranked}) ${current(pair)})` },
    {
      record: recorded.possibleOverlap,
      expr: `max by (${election}) (${series(leaderMetrics.possibleOverlap)})
        or ${outerEdge('latest_end', 2, 'hi')} - ${outerEdge('earliest_start', 1, 'lo')} > 0`,
    },
  ];
}
