import { type Bracket, widen } from '../time/bracket.js';
import type { Duration, Instant } from '../time/clock.js';
import { type Canary, deadlineOf } from './canary.js';

const READS_A_LIFETIME = 10;
const READS_A_WINDOW = 16;
const LONGEST_WAIT: Duration = 5;

/** The wait between two reads when no end is near. */
export const idleWait = ({ lifetime }: Canary, resolution: Duration): Duration =>
  Math.max(resolution, Math.min(lifetime / READS_A_LIFETIME, LONGEST_WAIT));

/** When to read a served canary next: closely where one of the `expected` skews puts its end, and less so after. */
export function nextRead(canary: Canary, now: Instant, expected: readonly Bracket[], resolution: Duration): Instant {
  const deadline = deadlineOf(canary);
  const candidates = expected.map((skew) => {
    const window = widen({ lo: deadline.lo + skew.lo, hi: deadline.hi + skew.hi }, 2 * resolution);
    if (now < window.lo) return window.lo;
    return now + Math.max(resolution, (window.hi - window.lo) / READS_A_WINDOW, (now - window.hi) / 2);
  });
  return Math.min(now + idleWait(canary, resolution), ...candidates);
}

/** When to look again for a canary that has not appeared. No wait is so long that its whole life could be missed. */
export const nextLook = (canary: Canary, now: Instant, resolution: Duration): Instant =>
  now + Math.max(resolution, Math.min((now - canary.written.hi) / 2, canary.lifetime / 4));
