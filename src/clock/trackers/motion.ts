import type { Bracket } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { Measurement } from '../model.ts';

/** Running totals of what has been done to the wall clock. Two of them tell how an offset has changed in between. */
export interface Motion {
  readonly at: Instant;
  readonly steps: number;
  /** Steps and fast slews: they change the offset by their size. */
  readonly moved: Duration;
  /** Slow slews. They may only have made up for the oscillator, so they widen a bound and move nothing. */
  readonly slowSlew: Duration;
  /** Whatever else may have moved the clock by an unknown amount. It only grows. */
  readonly uncertainty: Duration;
}

export interface Sample extends Measurement {
  readonly motion: Motion;
}

/** How fast an uncorrected oscillator is taken to drift, until it proves worse. */
export const OSCILLATOR_DRIFT = 100e-6;

/** An earlier sample as it stands now. */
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
