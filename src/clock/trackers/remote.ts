import { type Bracket, intersect, middle, subtract, widen } from '../../core/bracket.ts';
import { type Duration, FASTEST_SLEW, type Instant, type Timed } from '../../core/time.ts';
import type { ClockReading } from '../model.ts';

/** How fast two disciplined clocks drift apart: NTP's limit on a frequency correction. */
const DRIFT = 500e-6;
const SMALLEST_STEP: Duration = 0.01;

/** Follows another server's wall clock against our uptime, so that a step of our own wall clock cannot disturb it. */
export class RemoteClock {
  #last?: { base: Bracket; at: Instant; identity: string | undefined };

  /** Returns the step, new minus old, if the reading proves one. A new identity is another clock, not a step. */
  observe({ sent, received, value }: Timed<ClockReading>, identity?: string): Duration | undefined {
    const seen = { lo: value.wall - received, hi: value.wall + value.grain - sent };
    const last = this.#last?.identity === identity ? this.#last : undefined;
    const carried = last && this.base(received);
    this.#last = { base: (carried && intersect(carried, seen)) ?? seen, at: sent, identity };
    if (!last) return undefined;
    const change = subtract(seen, last.base);
    const explained = SMALLEST_STEP + (received - last.at) * FASTEST_SLEW;
    return change.lo > explained || change.hi < -explained ? middle(change) : undefined;
  }

  /** The remote wall clock minus our uptime. The difference of two bases is the skew between those two clocks. */
  base(now: Instant): Bracket | undefined {
    return this.#last && widen(this.#last.base, (now - this.#last.at) * DRIFT);
  }
}
