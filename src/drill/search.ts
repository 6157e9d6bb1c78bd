import type { Duration } from '../core/time.ts';
import { isSplitBrain } from '../fleet/model.ts';
import { isStep, splits, type Trial } from './model.ts';

/** Yields each size to try, and is given the trial of that size. */
export type Search = Generator<Duration, void, Trial>;

/** The largest size that is tried, in leases. */
export const LARGEST = 2;
/** A search ends once it knows the size to within this share. */
const PRECISION = 0.05;

/** So that the size which is printed is the size that was tried. */
const rounded = (size: Duration) => Number(size.toPrecision(3));

/**
 * The sizes to try after the largest did no harm. A service may notice a large fault and miss a small one. For a pause
 * or a cut, the likeliest to do harm is one that ends just after another member has taken over.
 */
function smallerSizes({ kind, size, takeover }: Trial, lease: Duration): Duration[] {
  const sizes = isStep(kind) ? [lease, lease / 2] : [(takeover ?? lease) + lease / 10];
  return sizes.filter((smaller) => smaller < size).map(rounded);
}

/** The size at which this trial would only just have given two leaders, going by what was seen in it. */
function estimate({ kind, size, takeover, overlaps }: Trial, earlier: readonly Trial[]): Duration {
  // A forward step can bring a takeover forward only as far as the present, however large it is.
  const usual = earlier.find((trial) => trial.kind === 'cut')?.takeover ?? Infinity;
  const effective = kind === 'forward_step' ? Math.min(size, usual - (takeover ?? 0)) : size;
  // A step lengthens the overlap by its own size. A pause or a cut must last until another member takes over.
  const guess = isStep(kind) ? effective - (overlaps.find(isSplitBrain)?.length.lo ?? 0) : takeover;
  return guess !== undefined && guess < size ? Math.max(0, guess) : size / 2;
}

/**
 * Narrows down the smallest size that gives two leaders, given a trial that did. It starts at an estimate and strides
 * outward, but never past halfway, so a good estimate needs two trials and a bad one little more than bisection.
 */
function* narrowDown(first: Trial, guess: Duration, finest: Duration): Search {
  let [safe, harmful] = [0, first.size];
  const tolerance = (size: Duration) => Math.max(finest, PRECISION * size);
  let stride = 0.8 * tolerance(guess);
  let next = Math.min(guess + stride / 2, harmful - stride);
  while (harmful - safe > tolerance(harmful)) {
    const size = rounded(next);
    const split = splits(yield size);
    if (split) harmful = size;
    else safe = size;
    const halfway = (safe + harmful) / 2;
    next = split ? Math.max(harmful - stride, halfway) : Math.min(safe + stride, halfway);
    stride *= 2;
  }
}

/** Looks for the smallest size of one sort of fault that gives two leaders. `finest` is the least step worth taking. */
export function* search(lease: Duration, finest: Duration, earlier: () => readonly Trial[]): Search {
  let trial = yield LARGEST * lease;
  for (const size of smallerSizes(trial, lease)) if (!splits(trial)) trial = yield size;
  if (splits(trial)) yield* narrowDown(trial, estimate(trial, earlier()), finest);
}
