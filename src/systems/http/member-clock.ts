import type { ClockReading } from '../../clock/model.ts';
import type { Duration, Instant } from '../../core/time.ts';

/** A Date header shows whole seconds, and a server may reuse it for a second more. */
const GRAIN: Duration = 2;

/**
 * Reads a member's clock from its Date headers. A server that was paused can send the header that it made before the
 * pause, so a header counts only if the clock has moved as expected since the last different one.
 */
export class DateHeaderClock {
  #current?: { wall: number; seenAt: Instant };
  #previous?: { wall: number; seenAt: Instant };

  read(wall: number | undefined, now: Instant): ClockReading | undefined {
    if (wall === undefined) return undefined;
    if (wall !== this.#current?.wall) [this.#previous, this.#current] = [this.#current, { wall, seenAt: now }];
    if (!this.#previous) return undefined;
    const expected = this.#previous.wall + (now - this.#previous.seenAt);
    return Math.abs(wall - expected) < GRAIN ? { wall, grain: GRAIN } : undefined;
  }
}
