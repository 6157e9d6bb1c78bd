import type { Duration } from '../core/time.ts';
import { isSplitBrain } from '../fleet/model.ts';
import { isStep, type Trial } from './model.ts';

/** A search ends once it knows the size to within this share. */
const PRECISION = 0.05;

/** The size at which this trial would only just have given two leaders, going by what was seen in it. */
function estimate({ kind, size, takeover, overlaps }: Trial): Duration {
  const overlap = overlaps.find(isSplitBrain);
  // A step lengthens the overlap by its own size. A pause or a cut must last until another member takes over.
  const guess = isStep(kind) ? size - (overlap?.length.lo ?? 0) : takeover;
  return guess !== undefined && guess < size ? Math.max(0, guess) : size / 2;
}

/**
 * Narrows down the smallest size that gives two leaders, given a trial that did. It yields each size to try, and is
 * told whether that gave two leaders. It starts at an estimate and strides outward, but never further than halfway,
 * so a good estimate needs two trials and a bad one costs little more than bisection.
 */
export function* narrowDown(first: Trial, finest: Duration): Generator<Duration, void, boolean> {
  let [safe, harmful] = [0, first.size];
  const tolerance = (size: Duration) => Math.max(finest, PRECISION * size);
  const guess = estimate(first);
  let stride = 0.8 * tolerance(guess);
  let next = Math.min(guess + stride / 2, harmful - stride);
  while (harmful - safe > tolerance(harmful)) {
    const size = Number(next.toPrecision(3));
    const split = yield size;
    if (split) harmful = size;
    else safe = size;
    const halfway = (safe + harmful) / 2;
    next = split ? Math.max(harmful - stride, halfway) : Math.min(safe + stride, halfway);
    stride *= 2;
  }
}
