import type { Duration, Instant, Timed } from '../../core/time.ts';
import type { Claim } from '../model.ts';

/** How long after the last repeated reply a member is trusted again. */
const FORGOTTEN_AFTER: Duration = 600;

/** Tells how old a member's replies can be, where a cache stands between us. An old yes would outlast a handover. */
export class ReplyAge {
  #first?: { uptime: Duration; sent: Instant };
  #longestRepeat: Duration = 0;
  #repeatedAt = Number.NEGATIVE_INFINITY;

  of(
    { sent, received, value: { uptime, age = 0 } }: Timed<Pick<Claim, 'uptime' | 'age'>>,
    interval: Duration,
  ): Duration {
    if (received - this.#repeatedAt > FORGOTTEN_AFTER) this.#longestRepeat = 0;
    if (uptime !== undefined && uptime === this.#first?.uptime) {
      // Two questions in quick succession can get one reading of a coarse clock, and that is no cache.
      if (sent - this.#first.sent >= interval / 2) this.#repeatedAt = received;
      // The cache may have been filled up to an interval before we first saw this reply, and kept as long after.
      if (this.#repeatedAt === received)
        this.#longestRepeat = Math.max(this.#longestRepeat, received - this.#first.sent + 2 * interval);
    } else this.#first = uptime === undefined ? undefined : { uptime, sent };
    return Math.max(age, this.#longestRepeat);
  }
}
