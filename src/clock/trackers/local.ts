import { middle } from '../../core/bracket.ts';
import type { Duration } from '../../core/time.ts';
import type { ClockEvent, LocalReading } from '../model.ts';
import type { Motion } from './motion.ts';
import { SlewTracker } from './slew.ts';
import { StepDetector } from './steps.ts';

export const POLL_INTERVAL: Duration = 0.5;
const SHORTEST_STALL: Duration = 1;
/** Where slews cannot be read, they are taken to stay within NTP's limit. */
const UNSEEN_SLEW = 500e-6;
/** The kernel learns the length of a suspend from a clock that counts whole seconds. */
const SUSPEND_DOUBT: Duration = 2;

/** Turns readings of this host's clocks into events, and into the totals that keep earlier offsets up to date. */
export class LocalClock {
  readonly slew = new SlewTracker();
  readonly #detector: StepDetector;
  #last: LocalReading;
  #motion: Motion;

  constructor(first: LocalReading) {
    this.#detector = new StepDetector(first);
    this.#last = first;
    if (first.slewed) this.slew.observe(first.at, first.slewed);
    this.#motion = { at: first.at, steps: 0, moved: 0, slowSlew: 0, uncertainty: 0 };
  }

  get resolution(): Duration {
    return this.#detector.resolution;
  }

  get motion(): Motion {
    return this.#motion;
  }

  /** The motion as of a reading, with nothing recorded. A slew since the last poll only widens the bounds. */
  peek(reading: LocalReading): Motion {
    const last = this.#last;
    const { at, slewed } = reading;
    const motion = this.#afterJumps(this.#detector.peek(reading), reading);
    const slew = slewed && last.slewed ? middle(slewed) - middle(last.slewed) : (at - last.at) * UNSEEN_SLEW;
    return { ...motion, at, uncertainty: motion.uncertainty + Math.abs(slew) };
  }

  observe(reading: LocalReading): ClockEvent[] {
    const last = this.#last;
    const { at, slewed } = reading;
    const events = this.#detector.observe(reading);
    let { steps, moved, slowSlew, uncertainty } = this.#afterJumps(events, reading);
    this.#last = reading;

    const awake = at - last.at - (events.find(({ type }) => type === 'suspend')?.size ?? 0);
    if (awake - POLL_INTERVAL >= SHORTEST_STALL) {
      events.push({ type: 'stall', at, since: last.at, size: awake - POLL_INTERVAL });
    }

    if (slewed && last.slewed) {
      events.push(...this.slew.observe(at, slewed));
      const change = middle(slewed) - middle(last.slewed);
      if (this.slew.fast) moved += change;
      else slowSlew += change;
    } else uncertainty += (at - last.at) * UNSEEN_SLEW;

    this.#motion = { at, steps, moved, slowSlew, uncertainty };
    return events;
  }

  #afterJumps(jumps: ClockEvent[], reading: LocalReading): Motion {
    let { moved, uncertainty } = this.#motion;
    for (const { type, size } of jumps) {
      if (type === 'step') moved += size;
      // At a leap second the offset stays as it was, unless the reference smears the leap.
      else uncertainty += type === 'leap' ? Math.abs(size) : SUSPEND_DOUBT;
      if (reading.error > 0) uncertainty += this.#last.error + reading.error;
    }
    return { ...this.#motion, steps: this.#motion.steps + jumps.length, moved, uncertainty };
  }
}
