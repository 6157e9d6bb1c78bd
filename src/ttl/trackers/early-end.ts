import { type Bracket, subtract } from '../../core/bracket.ts';
import type { Duration } from '../../core/time.ts';
import type { Inconclusive, MemberState } from '../model.ts';

/** What was known of a member at one moment. `base` is its wall clock minus our uptime. */
export interface Snapshot {
  state?: MemberState;
  base?: Bracket;
  identity?: string;
  predicted?: Bracket;
}

/** A member when the canary was written, and after it had gone. */
export type Change = readonly [before: Snapshot, after: Snapshot];

export interface EarlyEnd {
  /** It went at least this long before its deadline. */
  earlyBy: Duration;
  /** How early the contract and its tolerance let it go. */
  allowed: Duration;
  /** The member had served it. */
  seen: boolean;
  controlGone: boolean;
  saidExpired: boolean;
  evicts: boolean;
  member: Change;
  writer: Change;
  /** Every member that holds the canary. */
  group: readonly Change[];
  /** It had a control record, which a token has not. */
  controlled: boolean;
  /** The member runs on the observer's host, so that a freeze stops both. */
  sharesHost: boolean;
  /** The doubts about canaries that had gone before this one was written. One mishap cannot be the cause of both. */
  earlier: readonly Inconclusive[];
}

/** How much the member's clock gained on our uptime. */
const gainOf = ([before, after]: Change) => before.base && after.base && subtract(after.base, before.base);

function lossOn([before, after]: Change, evicts: boolean): Inconclusive | undefined {
  if (!after.state) return 'unreachable';
  if (before.identity !== after.identity) return 'new_identity';
  if (before.state?.writer !== after.state.writer || before.state.group !== after.state.group) return 'failover';
  if (before.state.placement !== after.state.placement) return 'resharding';
  const { evictions } = after.state;
  return evicts && (evictions === undefined || evictions !== before.state.evictions) ? 'eviction' : undefined;
}

/** Why a canary that went early, with no predicted skew to match, may not have expired early. Undefined if it did. */
export function doubtAbout(end: EarlyEnd): Inconclusive | undefined {
  const involved = [end.member, end.writer];
  const stepped = involved.some((change) => {
    const gain = gainOf(change);
    return gain !== undefined && gain.lo > 0 && gain.hi >= end.earlyBy;
  });
  if (!stepped && !end.saidExpired) {
    const loss = lossOn(end.member, end.evicts) ?? lossOn(end.writer, end.evicts);
    if (loss || end.controlGone) return loss ?? 'flush';
  }
  // A server that has lost its sessions in a restart calls them expired too, and a flush can fall between the
  // writing of a canary and that of its control.
  const received = end.controlled && (end.seen || end.saidExpired);
  if (!stepped && !received) return end.earlier.includes('unconfirmed') ? undefined : 'unconfirmed';
  // While our own machine is frozen every other clock gains on it, and every canary seems to go early. A violation
  // must stand with the longest possible freeze taken off.
  const margin = end.earlyBy > end.allowed ? end.earlyBy - end.allowed : end.earlyBy;
  const witnessed = end.group.some((change) => (gainOf(change)?.hi ?? Infinity) < margin);
  return witnessed || end.sharesHost || end.earlier.includes('observer_clock') ? undefined : 'observer_clock';
}
