import { type Bracket, hull, intersect, radius, widen } from './bracket.ts';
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

/** How many readings on each side of a moment may place it. A few slow ones then cost nothing. */
export const EXCHANGES_CONSIDERED = 4;

/** As `offsetBetween`, for a moment just before `anchors[next]`. A slow reading is passed over if it agrees with the result. */
export function tightestOffset(anchors: readonly Anchor[], next: number, at: Instant, drift: number): Bracket {
  const between = (first: number, last: number) =>
    offsetBetween(anchors[first] as Anchor, anchors[last] as Anchor, at, drift);
  let best = between(next - 1, next);
  for (let first = Math.max(0, next - EXCHANGES_CONSIDERED); first < next; first++) {
    for (let last = next; last < Math.min(anchors.length, next + EXCHANGES_CONSIDERED); last++) {
      const offset = between(first, last);
      // If the outer two disagree, a clock stood still or slewed between them, and only the nearest readings tell when.
      const agrees =
        intersect(anchors[first] as Anchor, anchors[last] as Anchor) &&
        anchors.slice(first + 1, last).every((skipped) => intersect(skipped, offset));
      if (agrees && radius(offset) < radius(best)) best = offset;
    }
  }
  return best;
}

/** The other clock outran ours by more than `slew`, so ours was frozen. The other may have been too, for a time that nothing shows. */
export const wasFrozenBetween = (before: Anchor, after: Anchor, slew: number): boolean =>
  before.lo - after.hi > slew * (after.at - before.at);
