import type { DaemonMeasurement, Measurement } from '../model/time-source.js';
import type { Duration } from '../time/clock.js';
import { carry, type Motion, OSCILLATOR_DRIFT, type Sample } from './motion.js';

/** Two of the longest default poll intervals, timesyncd's 2048 s, and some slack. */
const STALE_AFTER: Duration = 4500;
/** How closely a step must match an offset to be its correction. */
const MATCH: Duration = 0.001;

/** A time daemon's offset, kept true between its updates. No daemon hears of another's step until it next polls. */
export class DaemonOffset {
  #held?: { sample: Sample; update: string; age: Duration; present: boolean };
  #lastRead?: Motion;

  /** `measurement` is absent when the daemon answered with none. */
  observe(measurement: DaemonMeasurement | undefined, motion: Motion): void {
    const held = this.#held;
    const lastRead = this.#lastRead;
    this.#lastRead = motion;
    if (!measurement) {
      this.#held = undefined;
      return;
    }
    const { update, age, present } = measurement;
    if (held?.update === update && (!present || held.sample.motion.steps !== motion.steps)) return;
    const { offset, error } = present ? measurement : sinceUpdate(measurement, lastRead, motion);
    this.#held = { sample: { offset, error, motion }, update, age, present };
  }

  read(now: Motion): (Measurement & { age: Duration }) | undefined {
    if (!this.#held) return undefined;
    const { sample, present } = this.#held;
    const heldFor = now.at - sample.motion.at;
    const age = this.#held.age + heldFor;
    return (present ? heldFor : age) < STALE_AFTER ? { ...carry(sample, now), age } : undefined;
  }
}

/** A sample that the daemon took a while ago, less what it has done about it since. */
function sinceUpdate({ offset, error, age }: DaemonMeasurement, lastRead: Motion | undefined, now: Motion) {
  // We were not watching, so it may have corrected any part of the offset.
  if (!lastRead) return { offset, error: error + Math.abs(offset) + age * OSCILLATOR_DRIFT };
  const moved = now.moved - lastRead.moved;
  const widened = carry({ offset, error, motion: lastRead }, now).error;
  if (Math.abs(offset - moved) <= error + MATCH) return { offset: offset - moved, error: widened + MATCH };
  return { offset, error: widened + Math.abs(moved) };
}
