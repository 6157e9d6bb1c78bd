import { type Bracket, intersect, middle, radius, subtract } from '../../core/bracket.ts';
import type { Duration } from '../../core/time.ts';
import type { ClockEvent, LocalReading } from '../model.ts';

const EXACT_RESOLUTION: Duration = 1e-9;
/** With inexact readings, a change under the floor is noise, and a step of the resolution is always found. */
const INEXACT_FLOOR: Duration = 0.002;
const INEXACT_RESOLUTION: Duration = 0.01;
/** Off Linux, where `slept` is unknown, a slew may move the wall clock alone. Up to this rate that is no step. */
const INEXACT_DRIFT = 0.005;
/** A reading with an error this small was not interrupted. */
const SHARP: Duration = 0.002;
const SHORTEST_SUSPEND: Duration = 0.001;
/** An event is given a `since` if the reading before it is older than this. */
const PROMPT: Duration = 1;
const DAY = 86_400;

/** A leap second is a step of exactly a second, at midnight UTC. */
function isLeap(size: Duration, error: Duration, last: LocalReading, reading: LocalReading): boolean {
  if (Math.abs(Math.abs(size) - 1) > error) return false;
  const nextMidnight = Math.ceil((last.wall - 2) / DAY) * DAY;
  return nextMidnight <= reading.wall + 2;
}

/** Finds steps, leap seconds and suspends by comparing successive readings, however late those are taken. */
export class StepDetector {
  #last: LocalReading;
  #slept?: Bracket;

  constructor(first: LocalReading) {
    this.#last = first;
    this.#slept = first.slept;
  }

  get resolution(): Duration {
    return this.#last.error === 0 ? EXACT_RESOLUTION : INEXACT_RESOLUTION;
  }

  /** What `observe` would return, with nothing remembered. */
  peek(reading: LocalReading): ClockEvent[] {
    const copy = new StepDetector(this.#last);
    copy.#slept = this.#slept;
    return copy.observe(reading);
  }

  observe(reading: LocalReading): ClockEvent[] {
    const last = this.#last;
    const { at } = reading;
    const when = at - last.at > PROMPT ? { at, since: last.at } : { at };
    const events: ClockEvent[] = [];
    let size = Number(reading.base - last.base) / 1e9;
    let error = last.error + reading.error;
    if (error > 0) error += INEXACT_FLOOR + (reading.slept ? 0 : (at - last.at) * INEXACT_DRIFT);

    const sleep = this.#sleep(reading.slept);
    if (sleep) {
      events.push({ type: 'suspend', ...when, size: middle(sleep) });
      size -= middle(sleep);
      error += radius(sleep) + 1e-6;
    }
    if (Math.abs(size) > error)
      events.push({ type: isLeap(size, error, last, reading) ? 'leap' : 'step', ...when, size });

    // An interrupted reading has a wide error. If it became the baseline, a step could hide within that error.
    if (events.length > 0 || reading.error <= Math.max(last.error, SHARP)) this.#last = reading;
    return events;
  }

  #sleep(slept: Bracket | undefined): Bracket | undefined {
    const before = this.#slept;
    if (!slept || !before) return undefined;
    const sleep = subtract(slept, before);
    this.#slept = intersect(before, slept) ?? slept;
    return sleep.lo > SHORTEST_SUSPEND ? sleep : undefined;
  }
}
