import type { Bracket } from '../../core/bracket.ts';
import type { Duration } from '../../core/time.ts';
import type { Contract, Direction, Verdict } from '../model.ts';

export const allowed = ({ early = Infinity, late = Infinity, tolerance }: Contract): Bracket => ({
  lo: -early - tolerance,
  hi: late + tolerance,
});

/** The limit that the whole bracket lies beyond, if any. */
export function brokenLimit(contract: Contract, skew: Bracket): Direction | undefined {
  const { lo, hi } = allowed(contract);
  if (skew.hi < lo) return 'early';
  return skew.lo > hi ? 'late' : undefined;
}

/** `grain` is what the bracket was widened by. It makes a violation harder to prove, but is not held against the store. */
export function verdictOn(contract: Contract, skew: Bracket, grain: Duration = 0): Verdict {
  if (brokenLimit(contract, skew)) return 'violated';
  const { lo, hi } = allowed(contract);
  return skew.lo + grain >= lo && skew.hi - grain <= hi ? 'met' : 'unknown';
}
