import { middle, radius } from '../../core/bracket.ts';
import type { Clock, Duration } from '../../core/time.ts';
import type { TtlMemberStatus } from '../model.ts';
import { brokenLimit, verdictOn } from './contract.ts';
import type { TtlMember } from './member.ts';
import type { TtlStore } from './store.ts';

export type MemberView = Omit<TtlMemberStatus, 'name' | 'host'>;

/** One member as of now. */
export function viewOf(store: TtlStore, member: TtlMember, clock: Clock): MemberView {
  const now = clock.now();
  const { results, overdue } = member;
  const predicted = store.predicted(member, now);
  const observed = results.observed(now);
  const base = member.base(now);
  const byCanaries = results.verdict(now, overdue);
  const predictedDirection = predicted && brokenLimit(store.contract, predicted);
  const direction = byCanaries?.direction ?? predictedDirection;
  const byPrediction = predicted && !results.lastInconclusive ? verdictOn(store.contract, predicted) : 'unknown';
  // A replica's canaries can end on time by its writer's deletes, so they cannot clear its clock.
  const unviolated = member.clockSuspect ? 'unknown' : (byCanaries?.verdict ?? byPrediction);
  return {
    writer: member.up ? store.groups.has(member) : undefined,
    predicted,
    observed: observed?.skew,
    observedAtLeast: observed?.atLeast,
    overdue: overdue || undefined,
    clockOffset: member.clockOffset(now, clock.wall()),
    clockErrorBound: base && radius(base),
    verdict: direction ? 'violated' : unviolated,
    direction,
    predictedDirection,
    inconclusive: results.lastInconclusive,
  };
}

/** The widest gap between two members that hold the same records. Absent unless some group has two measured. */
export function spreadOf(
  store: TtlStore,
  views: ReadonlyMap<TtlMember, MemberView>,
  measurement: 'predicted' | 'observed',
): Duration | undefined {
  const spreads = [...store.groups.values()].flatMap((group) => {
    const skews = group.flatMap((member) => views.get(member)?.[measurement] ?? []).map(middle);
    return skews.length > 1 ? [Math.max(...skews) - Math.min(...skews)] : [];
  });
  return spreads.length > 0 ? Math.max(...spreads) : undefined;
}
