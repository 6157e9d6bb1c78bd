import type { AlertRule, RuleContext } from '../../core/rule.ts';
import { leaderMetrics } from '../metrics.ts';
import { recorded } from './names.ts';
import { pivotAt } from './proof.ts';

/** These read the proof's series, and so run in its group. */
export function termAlerts({
  series,
  scoped,
  thresholds,
}: RuleContext<'superseded_for' | 'split_brain_hold'>): AlertRule[] {
  const election = scoped('election');
  const ofPivot = (name: string, rank: number) =>
    `max by (${election}) (${name} and ignoring (rank, fenced) ${pivotAt(rank)})`;
  const hold = thresholds.split_brain_hold;
  return [
    {
      alert: 'SupersededLeader',
      expr: `${recorded.superseded} > ${thresholds.superseded_for}`,
      severity: 'warning',
      summary: 'A fenced leader of an older term goes on claiming the lead.',
      description:
        'In election {{ $labels.election }}, {{ $labels.member }} has claimed an older term beside a newer leader for {{ humanizeDuration $value }}. Its writes are refused, but it may serve stale reads.',
      action: 'Run `skewwatch check`, and look for what cuts this member off from the others.',
      dashboard: 'leaders',
    },
    {
      alert: 'TermWentBackward',
      expr: `min by (${election}) (${series(leaderMetrics.termRegressionAge)}) < ${hold}
        or ${ofPivot(recorded.term, 1)} < ${ofPivot(recorded.term, 2)}
        and ${ofPivot(recorded.contestStart, 1)} > time() - ${hold}`,
      severity: 'warning',
      summary: "An election's term went backward, so its fencing tokens can repeat.",
      description: 'In election {{ $labels.election }}, a term lower than an earlier one was seen.',
      action: 'Run `skewwatch report` for this election, and look for a restore or a recreated lock.',
      dashboard: 'leaders',
    },
  ];
}
