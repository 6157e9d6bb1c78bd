import { overlapOf } from '../../src/election/trackers/overlap.ts';

/** Every proven or possible overlap, found the slow and plain way: each tenure against each other. */
export const findOverlaps = (tenures, fenced) =>
  tenures.flatMap((a, index) => tenures.slice(index + 1).flatMap((b) => overlapOf(a, b, fenced) ?? []));
