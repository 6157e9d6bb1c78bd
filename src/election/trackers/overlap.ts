import type { Overlap, Tenure } from '../model.ts';

/** Negative if `a` has the older term; 0 if the terms are equal or cannot be compared. */
export const compareTerms = (a: Tenure, b: Tenure): number =>
  a.term === undefined || b.term === undefined || a.lineage !== b.lineage ? 0 : a.term - b.term;

function isStaler(a: Tenure, b: Tenure): boolean {
  const order = Number(b.disowned ?? false) - Number(a.disowned ?? false) || compareTerms(a, b) || a.since - b.since;
  return order === 0 ? a.member < b.member : order < 0;
}

/**
 * The proof. Two tenures on one time axis overlap if each certainly began before the other certainly ended.
 * Returns undefined if they cannot have overlapped, or belong to one server.
 */
export function overlapOf(a: Tenure, b: Tenure, fenced: boolean): Overlap | undefined {
  if (a.member === b.member || (a.identity !== undefined && a.identity === b.identity)) return undefined;
  const earliest = Math.max(a.start.lo, b.start.lo);
  const lookedAt = Math.min(a.end.hi, b.end.hi);
  if (lookedAt <= earliest) return undefined;
  // Once one has ended, the other may well have gone on past the moment at which it was last asked.
  const latest = a.open === b.open ? lookedAt : (a.open ? b : a).end.hi;
  const since = Math.max(a.start.hi, b.start.hi);
  const [stale, successor] = isStaler(a, b) ? [a, b] : [b, a];
  return {
    stale: stale.member,
    successor: successor.member,
    since,
    proven: a.start.hi < b.end.lo && b.start.hi < a.end.lo,
    length: { lo: Math.max(0, Math.min(a.end.lo, b.end.lo) - since), hi: latest - earliest },
    ongoing: a.open && b.open,
    fenced: fenced && compareTerms(a, b) !== 0,
  };
}
