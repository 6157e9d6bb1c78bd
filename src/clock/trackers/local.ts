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

/** All that this host's own clocks can tell: events, and the motion that earlier offsets must follow. */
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

  /** The motion as of a reading, with nothing recorded. A change that is not on record yet only widens the bounds. */
  peek({ at, base, slewed }: LocalReading): Motion {
    const last = this.#last;
    const slew = slewed && last.slewed ? middle(slewed) - middle(last.slewed) : (at - last.at) * UNSEEN_SLEW;
    const unrecorded = Math.abs(Number(base - last.base)) / 1e9 + Math.abs(slew);
    return { ...this.#motion, at, uncertainty: this.#motion.uncertainty + unrecorded };
  }

  observe(reading: LocalReading): ClockEvent[] {
    const last = this.#last;
    const { at, slewed } = reading;
    this.#last = reading;
    let { steps, moved, slowSlew, uncertainty } = this.#motion;
    let awake = at - last.at;

    const events = this.#detector.observe(reading);
    for (const { type, size } of events) {
      steps++;
      if (type === 'step') moved += size;
      // A reference leaps with us, unless it smears.
      else if (type === 'leap') uncertainty += Math.abs(size);
      else {
        uncertainty += SUSPEND_DOUBT;
        awake -= size;
      }
      if (reading.error > 0) uncertainty += last.error + reading.error;
    }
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
}
