import { type Bracket, middle, radius } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { ClockEvent } from '../model.ts';

/** Twice NTP's limit on a frequency correction, so that no ordinary discipline reaches it. */
const FAST = 1000e-6;
const SHORTEST_WINDOW: Duration = 0.2;
const SMALLEST_SLEW: Duration = 0.01;

/** Follows the monotonic clock against the bare oscillator, and finds the stretches in which it is driven fast. */
export class SlewTracker {
  /** The rate over the last window. */
  rate?: number;
  /** The oscillator's own error, where the time daemon tells. Correcting that is no slew, however large. */
  steadyRate = 0;
  #last?: { at: Instant; slewed: Bracket };
  #run?: { since: Instant; at: Instant; size: Duration };

  get fast(): boolean {
    return this.#run !== undefined;
  }

  /** The slew that is under way, once it is large enough to report. */
  get current(): ClockEvent | undefined {
    return this.#run && Math.abs(this.#run.size) >= SMALLEST_SLEW ? { type: 'slew', ...this.#run } : undefined;
  }

  observe(at: Instant, slewed: Bracket): ClockEvent[] {
    this.#last ??= { at, slewed };
    const last = this.#last;
    const elapsed = at - last.at;
    if (elapsed < SHORTEST_WINDOW) return [];
    this.#last = { at, slewed };
    const moved = middle(slewed) - middle(last.slewed);
    this.rate = moved / (elapsed - moved);
    const beyondSteady = moved - this.steadyRate * elapsed;
    const size = Math.abs(beyondSteady) < Math.abs(moved) ? beyondSteady : moved;
    const fast = Math.abs(size) - radius(slewed) - radius(last.slewed) > FAST * elapsed;

    const events = fast && size * (this.#run?.size ?? size) > 0 ? [] : this.end();
    if (!fast) return events;
    const told = Boolean(this.current);
    this.#run = { since: this.#run?.since ?? last.at, at, size: (this.#run?.size ?? 0) + size };
    const { current } = this;
    if (current && !told) events.push({ ...current, ongoing: true });
    return events;
  }

  end(): ClockEvent[] {
    const ended = this.current;
    this.#run = undefined;
    return ended ? [ended] : [];
  }
}
