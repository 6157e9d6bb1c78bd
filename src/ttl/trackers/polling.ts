import { type Bracket, widen } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';
import { type Canary, deadlineOf, greatestSkew } from './canary.ts';

const READS_A_LIFETIME = 10;
const READS_A_WINDOW = 16;
const APPROACH = 4;
const LONGEST_WAIT: Duration = 5;
/** Room for a late timer and a round trip. */
const CHECKPOINT_LEAD: Duration = 0.1;

/** What is known of a member, besides its answers about the canary. */
export interface Outlook {
  resolution: Duration;
  /** An end this near to the deadline needs no explanation. */
  tolerance: Duration;
  predicted?: Bracket;
  lastObserved?: Bracket;
}

/** The wait between two reads when no end is near. */
export const idleWait = ({ lifetime }: Canary, resolution: Duration): Duration =>
  Math.max(resolution, Math.min(lifetime / READS_A_LIFETIME, LONGEST_WAIT));

/** When to read a served canary next: closely where its end is expected, and ever less so after. */
export function nextRead(canary: Canary, now: Instant, outlook: Outlook): Instant {
  const { resolution, tolerance, predicted, lastObserved } = outlook;
  const deadline = deadlineOf(canary);
  const expected = [{ lo: -canary.grain, hi: canary.grain }, predicted, lastObserved].filter(
    (skew) => skew !== undefined,
  );
  const candidates = expected.map((skew) => {
    const window = widen({ lo: deadline.lo + skew.lo, hi: deadline.hi + skew.hi }, 2 * resolution);
    // Closing in by steps keeps the last hit near the end, even if a timer then fires late.
    if (now + resolution < window.lo) return window.lo - (window.lo - now) / APPROACH;
    return now + Math.max(resolution, (window.hi - window.lo) / READS_A_WINDOW, (now - window.hi) / 2);
  });
  // One read at the last moment when a miss is provably early keeps a loss from passing for a timely end.
  const checkpoint = deadline.lo - greatestSkew(canary, deadline.lo) - tolerance - CHECKPOINT_LEAD;
  if (now + resolution < checkpoint) candidates.push(checkpoint);
  return Math.min(now + idleWait(canary, resolution), ...candidates);
}

/** When to look again for a canary that has not appeared. No wait is so long that its whole life could be missed. */
export const nextLook = (canary: Canary, now: Instant, resolution: Duration): Instant =>
  now + Math.max(resolution, Math.min((now - canary.written.hi) / 2, canary.lifetime / 4));
