import { type Bracket, shift } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';

/** How fast the observer's clock may gain on or lose to a store's: NTP's limit on a frequency correction. */
const RATE_ALLOWANCE = 500e-6;

/** A record with a known lifetime, as one member is to be asked for it. */
export interface Canary {
  id: string;
  variant?: string;
  /** From the write being sent to its acknowledgement. */
  written: Bracket;
  lifetime: Duration;
  grain: Duration;
  record: unknown;
  /** A record written later that lives longer. A member that serves it has received the canary, and was not flushed. */
  control?: unknown;
}

export const deadlineOf = ({ written, lifetime }: Canary): Bracket => shift(written, lifetime);

const allowance = (canary: Canary, at: Instant) => canary.grain + (at - canary.written.lo) * RATE_ALLOWANCE;

/** The least skew of a member that served the canary in answer to a read sent then. */
export const leastSkew = (canary: Canary, hitSent: Instant): Duration =>
  hitSent - deadlineOf(canary).hi - allowance(canary, hitSent);

/** The greatest skew of a member whose miss was received then. */
export const greatestSkew = (canary: Canary, missReceived: Instant): Duration =>
  missReceived - deadlineOf(canary).lo + allowance(canary, missReceived);

/** How long after a record has gone or been deleted a member is asked for it again. */
export const graceAfter = (lifetime: Duration): Duration => Math.min(Math.max(lifetime, 2), 10);
