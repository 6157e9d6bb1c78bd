import type { Duration } from '../../core/time.ts';
import type { DaemonMeasurement, Measurement } from '../model.ts';
import { carry, type Motion, OSCILLATOR_DRIFT, type Sample } from './motion.ts';

/** No time daemon waits over 2048 s between polls by default. This is two such waits, and some slack. */
const STALE_AFTER: Duration = 4500;
/** How closely a step must match an offset to be its correction. */
const MATCH: Duration = 0.001;
/** While a daemon's samples straddle a step, its own error is up by more than this share of the step. */
const CONFUSION = 0.01;

interface Held {
  sample: Sample;
  update: string;
  age: Duration;
  present: boolean;
  /** The daemon's latest figure, where a step came with an update. That may be its own step, or one that it missed. */
  alternative?: Sample;
}

/** A time daemon's offset, kept true between its updates. No daemon hears of another's step until it next polls. */
export class DaemonOffset {
  #held?: Held;
  #measuring = false;
  #lastRead?: Motion;

  /** `measurement` is absent when the daemon answered with none. */
  observe(measurement: DaemonMeasurement | undefined, motion: Motion): void {
    const held = this.#held;
    const lastRead = this.#lastRead;
    this.#lastRead = motion;
    this.#measuring = measurement !== undefined;
    if (!measurement) return;
    const { update, age, present } = measurement;
    const stepped = held && held.sample.motion.steps !== motion.steps;
    if (held?.update === update && (!present || stepped)) return;
    if (present && stepped && motion.at - held.sample.motion.at < STALE_AFTER) {
      const together = lastRead?.steps !== motion.steps;
      if (together || isConfused(measurement, held.sample, motion)) {
        this.#held = {
          ...held,
          update,
          alternative: together || held.alternative ? { ...measurement, motion } : undefined,
        };
        return;
      }
    }
    const { offset, error } = present ? measurement : sinceUpdate(measurement, lastRead, motion);
    this.#held = { sample: { offset, error, motion }, update, age, present };
  }

  read(now: Motion): (Measurement & { age: Duration }) | undefined {
    if (!this.#held || !this.#measuring) return undefined;
    const { sample, present, alternative } = this.#held;
    const heldFor = now.at - sample.motion.at;
    const age = this.#held.age + heldFor;
    if ((present ? heldFor : age) >= STALE_AFTER) return undefined;
    const carried = carry(sample, now);
    if (!alternative) return { ...carried, age };
    const { offset, error } = carry(alternative, now);
    return { offset, error: Math.max(error, Math.abs(carried.offset - offset) + carried.error), age };
  }
}

/** A daemon can mistake a step that another program made for drift, over several polls. Its offset is then far outside the error that it gives. */
function isConfused({ error }: Measurement, before: Sample, now: Motion): boolean {
  const { moved, uncertainty } = before.motion;
  return error > before.error + (now.uncertainty - uncertainty) + Math.abs(now.moved - moved) * CONFUSION + MATCH;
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
