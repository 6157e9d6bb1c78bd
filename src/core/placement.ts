import { type Bracket, hull, widen } from './bracket.ts';
import type { Duration, Instant } from './time.ts';

/** One reading of another clock. When that clock read `at`, ours minus that one lay in this bracket. */
export interface Anchor extends Bracket {
  at: Instant;
}

/**
 * Our clock minus the other, at a moment between two readings. Either reading may be the one that holds, because a
 * freeze or a slew between them may have come before the moment or after it. `drift` is how fast the two clocks may
 * stray besides, which matters for a moment that is far from both readings.
 */
export function offsetBetween(before: Anchor, after: Anchor, at: Instant, drift: number): Bracket {
  const distance: Duration = Math.min(Math.abs(at - before.at), Math.abs(after.at - at));
  return widen(hull(before, after), drift * distance);
}
