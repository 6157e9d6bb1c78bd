import { middle, radius } from '../core/bracket.ts';
import type { Labels, Samples } from '../core/metric.ts';
import type { Duration, Instant } from '../core/time.ts';
import { ttlMetrics as metrics } from './metrics.ts';
import { type Contract, DIRECTIONS, VERDICTS } from './model.ts';
import { brokenLimit } from './trackers/contract.ts';
import type { TtlMember } from './trackers/member.ts';
import type { MemberView } from './trackers/view.ts';

/** A label set, and the same with one more label. Each object is made once, since its text is cached. */
export class LabelSets<Label extends string> {
  readonly #made = new Map<string, Labels>();
  readonly plain: Labels<Label>;

  constructor(plain: Labels<Label>) {
    this.plain = plain;
  }

  with<Extra extends string>(label: Extra, value: string): Labels<Label | Extra> {
    const key = `${label}=${value}`;
    const labels = this.#made.get(key) ?? { ...this.plain, [label]: value };
    this.#made.set(key, labels);
    return labels as Labels<Label | Extra>;
  }
}

export interface MemberReading {
  labels: LabelSets<'store' | 'member'>;
  member: TtlMember;
  view: MemberView;
  contract: Contract;
  now: Instant;
}

export function collectMember(samples: Samples, { labels, member, view }: MemberReading): void {
  samples.add(metrics.memberUp, labels.plain, member.up);
  samples.add(metrics.writer, labels.plain, view.writer);
  for (const verdict of VERDICTS)
    samples.add(metrics.verdict, labels.with('verdict', verdict), view.verdict === verdict);
  if (!member.traits.hasClock) return;
  samples.add(metrics.clockOffset, labels.plain, view.clockOffset);
  for (const [direction, count] of Object.entries(member.steps))
    samples.add(metrics.clockSteps, labels.with('direction', direction), count);
}

export function collectPrediction(
  samples: Samples,
  { labels, member, view: { predicted }, contract, now }: MemberReading,
): void {
  const blind = predicted ? 0 : now - member.predictedAt;
  samples.add(metrics.blind, labels.with('measurement', 'predicted'), blind);
  if (!predicted) return;
  samples.add(metrics.predictedSkew, labels.plain, middle(predicted));
  samples.add(metrics.predictedUncertainty, labels.plain, radius(predicted));
  const broken = brokenLimit(contract, predicted);
  for (const direction of DIRECTIONS)
    samples.add(metrics.predictedViolation, labels.with('direction', direction), broken === direction);
}

/** `cycle` is the longest that a healthy store takes from one observed skew to the next. */
export function collectCanaries(samples: Samples, { labels, member, view, now }: MemberReading, cycle: Duration): void {
  const { results } = member;
  const { plain } = labels;
  const blind = Math.max(0, now - results.measuredAt - cycle);
  samples.add(metrics.blind, labels.with('measurement', 'observed'), blind);
  if (view.observed) {
    samples.add(metrics.observedSkew, plain, middle(view.observed));
    if (!view.observedAtLeast) samples.add(metrics.observedUncertainty, plain, radius(view.observed));
  }
  if (member.up) samples.add(metrics.overdue, plain, view.overdue ?? 0);
  samples.add(metrics.arrivalDelay, plain, results.arrivalDelay);
  samples.add(metrics.canaries, plain, results.canaries);
  samples.add(metrics.resurrections, plain, results.resurrections);
  samples.add(metrics.missedDeletions, plain, results.missedDeletions);
  for (const [reason, count] of results.inconclusive)
    samples.add(metrics.inconclusive, labels.with('reason', reason), count);
  for (const direction of DIRECTIONS) {
    const { count, lastAt, worst } = results.violations[direction];
    const directed = labels.with('direction', direction);
    samples.add(metrics.violations, directed, count);
    samples.add(metrics.violationAge, directed, lastAt === undefined ? undefined : now - lastAt);
    samples.add(metrics.violationSkew, directed, worst?.skew);
  }
}
