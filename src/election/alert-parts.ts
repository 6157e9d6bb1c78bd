import type { AlertRule, RuleContext } from '../core/rule.ts';
import { leaderMetrics as metrics } from './metrics.ts';

export type ElectionAlert = Omit<AlertRule, 'dashboard'> & Partial<AlertRule>;

/** Ends a comparison with `expected_members`, whose series also brings the election's labels and severities. */
export const expectedMembers = ({ series, scoped, routing }: RuleContext, factor = ''): string =>
  `on (${scoped('election')}) group_left (${routing}) ${factor}topk by (${scoped('election')}) (1, ${series(metrics.expectedMembers)})`;

/** Adds the election's labels and severities, which its members' series lack, and leaves the value as it is. */
export const addRouting = (context: RuleContext): string => `+ ${expectedMembers(context, '0 * ')}`;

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
