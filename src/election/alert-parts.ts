import type { AlertRule, RuleContext } from '../core/rule.ts';
import { leaderMetrics as metrics } from './metrics.ts';

export type ElectionAlert = Omit<AlertRule, 'dashboard'> & Partial<AlertRule>;

/** Adds the election's labels and severities, which its members' series lack, and leaves the value as it is. */
export const addRouting = ({ series, scoped, routing }: RuleContext): string =>
  `+ on (${scoped('election')}) group_left (${routing}) 0 * topk by (${scoped('election')}) (1, ${series(metrics.expectedMembers)})`;

/**
 * The gravest value for each election, or each `subject`, with its labels and severities. It keeps one series: those of
 * two daemons that differ only in `severities` would become the same alert, and that fails the whole rule.
 */
export function gravest(
  { scoped, routing }: RuleContext,
  expr: string,
  { subject = 'election', least = false } = {},
): string {
  const [pick, merge] = least ? ['bottomk', 'min'] : ['topk', 'max'];
  return `${pick} by (${scoped(subject)}) (1, ${merge} by (${scoped(subject, routing)}) (${expr}))`;
}
