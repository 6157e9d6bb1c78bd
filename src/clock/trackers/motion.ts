import type { Bracket } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { Measurement } from '../model.ts';

/** Running totals of the changes to the wall clock. The difference of two updates an offset measured in between. */
export interface Motion {
  readonly at: Instant;
  readonly steps: number;
  /** Steps and fast slews: they change the offset by their size. */
  readonly moved: Duration;
  /** Slow slews may only be cancelling the oscillator's drift, so they widen the error bound and leave the offset. */
  readonly slowSlew: Duration;
  /** Whatever else may have moved the clock by an unknown amount. It only grows. */
  readonly uncertainty: Duration;
}

export interface Sample extends Measurement {
  readonly motion: Motion;
}

/** How fast an uncorrected oscillator is taken to drift, until it proves worse. */
export const OSCILLATOR_DRIFT = 100e-6;

/** Brings an earlier sample up to now: moves its offset by the steps since, and widens its error bound. */
export function carry({ offset, error, motion }: Sample, now: Motion, drift = OSCILLATOR_DRIFT): Measurement {
  return {
    offset: offset - (now.moved - motion.moved),
    error:
      error +
      Math.abs(now.slowSlew - motion.slowSlew) +
      (now.uncertainty - motion.uncertainty) +
      (now.at - motion.at) * drift,
  };
}

export const bracketOf = ({ offset, error }: Measurement): Bracket => ({ lo: offset - error, hi: offset + error });
