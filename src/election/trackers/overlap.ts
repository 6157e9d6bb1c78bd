import type { Bracket } from '../../core/bracket.ts';
import type { Instant } from '../../core/time.ts';
import type { Tenure } from '../model.ts';

/** Where two tenures meet. */
export interface Meeting {
  /** The later of the two certain starts. */
  since: Instant;
  /** One yes inside another member's tenure is a proof, so a proven meeting can have a `length.lo` of 0. */
  proven: boolean;
  length: Bracket;
}

/** Negative if `a` has the older term; 0 if the terms are equal or cannot be compared. */
export const compareTerms = (a: Tenure, b: Tenure): number =>
  a.term === undefined || b.term === undefined || a.lineage !== b.lineage ? 0 : a.term - b.term;

export const isOneServer = (a: Tenure, b: Tenure): boolean =>
  a.member === b.member ||
  a.sameAs === b.member ||
  b.sameAs === a.member ||
  (a.identity !== undefined && a.identity === b.identity);

/** Whether all that is certain of `inner` fits between two yeses of `outer`, which may then have stood down for it. */
const canHideIn = (inner: Tenure, outer: Tenure) =>
  outer.gap !== undefined && inner.end.lo - inner.start.hi <= outer.gap;

/**
 * The proof. Two tenures on one time axis overlap if each certainly began before the other certainly ended.
 * Returns undefined if they cannot have overlapped, or belong to one server.
 */
export function meetingOf(a: Tenure, b: Tenure): Meeting | undefined {
  if (isOneServer(a, b)) return undefined;
  const earliest = Math.max(a.start.lo, b.start.lo);
  const lookedAt = Math.min(a.end.hi, b.end.hi);
  if (lookedAt <= earliest) return undefined;
  // Once one has ended, the other may well have gone on past the moment at which it was last asked.
  const latest = a.open === b.open ? lookedAt : (a.open ? b : a).end.hi;
  const since = Math.max(a.start.hi, b.start.hi);
  const proven = a.start.hi < b.end.lo && b.start.hi < a.end.lo && !canHideIn(a, b) && !canHideIn(b, a);
  const certain = proven ? Math.max(0, Math.min(a.end.lo, b.end.lo) - since) : 0;
  return { since, proven, length: { lo: certain, hi: latest - earliest } };
}
