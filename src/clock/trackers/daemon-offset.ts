import type { Duration } from '../../core/time.ts';
import type { DaemonMeasurement, Measurement } from '../model.ts';
import { carry, type Motion, OSCILLATOR_DRIFT, type Sample } from './motion.ts';

/** No time daemon waits over 2048 s between polls by default. This is two such waits, and some slack. */
const STALE_AFTER: Duration = 4500;
/** How closely a step must match an offset to be its correction. */
const MATCH: Duration = 0.001;
/** A daemon with samples from both sides of a step raises its own error by more than this share of the step. */
const CONFUSION = 0.01;

interface Held {
  sample: Sample;
  update: string;
  age: Duration;
  present: boolean;
  /**
   * Set when a step and an update fell between the same two reads. We cannot tell whether the daemon's new figure
   * allows for the step, so that figure is kept here, and the error bound covers both it and `sample`.
   */
  alternative?: Sample;
}

/**
 * A time daemon's offset, corrected for steps since its last update. When another program steps the clock, the daemon
 * goes on reporting the old offset until it next polls its servers.
 */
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

/**
 * For several polls after another program's step, a daemon can take the step for drift and report a wrong offset.
 * Its own error estimate is raised meanwhile, which is how this is told.
 */
function isConfused({ error }: Measurement, before: Sample, now: Motion): boolean {
  const { moved, uncertainty } = before.motion;
  return error > before.error + (now.uncertainty - uncertainty) + Math.abs(now.moved - moved) * CONFUSION + MATCH;
}

/** For a daemon that reports its last sample: takes off a step by which it has since corrected that offset. */
function sinceUpdate({ offset, error, age }: DaemonMeasurement, lastRead: Motion | undefined, now: Motion) {
  // The sample is from before we started, so the daemon may have corrected any part of the offset.
  if (!lastRead) return { offset, error: error + Math.abs(offset) + age * OSCILLATOR_DRIFT };
  const moved = now.moved - lastRead.moved;
  const widened = carry({ offset, error, motion: lastRead }, now).error;
  if (Math.abs(offset - moved) <= error + MATCH) return { offset: offset - moved, error: widened + MATCH };
  return { offset, error: widened + Math.abs(moved) };
}
