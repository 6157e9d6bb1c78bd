import type { ClockEvent } from '../model/clock.js';
import type { LocalReading } from '../model/time-source.js';
import { middle } from '../time/bracket.js';
import type { Duration } from '../time/clock.js';
import type { Motion } from './motion.js';
import { SlewTracker } from './slew.js';
import { StepDetector } from './steps.js';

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
    this.#motion = { at: first.at, steps: 0, moved: 0, crept: 0, doubt: 0 };
  }

  get resolution(): Duration {
    return this.#detector.resolution;
  }

  get motion(): Motion {
    return this.#motion;
  }

  observe(reading: LocalReading): ClockEvent[] {
    const last = this.#last;
    const { at, slewed } = reading;
    this.#last = reading;
    let { steps, moved, crept, doubt } = this.#motion;
    let awake = at - last.at;

    const events = this.#detector.observe(reading);
    for (const { type, size } of events) {
      steps++;
      if (type === 'step') moved += size;
      // A reference leaps with us, unless it smears.
      else if (type === 'leap') doubt += Math.abs(size);
      else {
        doubt += SUSPEND_DOUBT;
        awake -= size;
      }
      if (reading.error > 0) doubt += last.error + reading.error;
    }
    if (awake - POLL_INTERVAL >= SHORTEST_STALL) {
      events.push({ type: 'stall', at, since: last.at, size: awake - POLL_INTERVAL });
    }

    if (slewed && last.slewed) {
      events.push(...this.slew.observe(at, slewed));
      const change = middle(slewed) - middle(last.slewed);
      if (this.slew.fast) moved += change;
      else crept += change;
    } else doubt += (at - last.at) * UNSEEN_SLEW;

    this.#motion = { at, steps, moved, crept, doubt };
    return events;
  }
}
