import type { TtlMemberStatus } from '../model/ttl.js';
import { middle } from '../time/bracket.js';
import type { Clock, Duration } from '../time/clock.js';
import { brokenLimit, verdictOn } from './contract.js';
import type { Member } from './member.js';
import type { Store } from './store.js';

export type MemberView = Omit<TtlMemberStatus, 'name' | 'host'>;

/** One member as of now. */
export function viewOf(store: Store, member: Member, clock: Clock): MemberView {
  const now = clock.now();
  const { ledger, overdue } = member;
  const predicted = store.predicted(member, now);
  const observed = ledger.observed(now);
  const base = member.base(now);
  const byCanaries = ledger.verdict(now, overdue);
  const direction = byCanaries?.direction ?? (predicted && brokenLimit(store.contract, predicted));
  const byPrediction = predicted && !ledger.lastInconclusive ? verdictOn(store.contract, predicted) : 'unknown';
  return {
    writer: member.up ? store.groups.has(member) : undefined,
    predicted,
    observed: observed?.skew,
    observedAtLeast: observed?.atLeast,
    overdue: overdue || undefined,
    clockOffset: base && clock.wall() - now - middle(base),
    verdict: direction ? 'violated' : (byCanaries?.verdict ?? byPrediction),
    direction,
    inconclusive: ledger.lastInconclusive,
  };
}

/** The widest gap between two members that hold the same records. Absent unless some group has two measured. */
export function spreadOf(
  store: Store,
  views: ReadonlyMap<Member, MemberView>,
  measurement: 'predicted' | 'observed',
): Duration | undefined {
  const spreads = [...store.groups.values()].flatMap((group) => {
    const skews = group.flatMap((member) => views.get(member)?.[measurement] ?? []).map(middle);
    return skews.length > 1 ? [Math.max(...skews) - Math.min(...skews)] : [];
  });
  return spreads.length > 0 ? Math.max(...spreads) : undefined;
}
