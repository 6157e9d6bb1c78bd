import type { Duration } from '../../core/time.ts';
import type { Tenure } from '../model.ts';
import { evidence } from './evidence.ts';

/** A scrape and an evaluation, both at the longest interval. */
const JUDGED_WITHIN: Duration = 120;
const CLAIMS_ALWAYS_KEPT = 2;

/**
 * Where gaps have split one claim into pieces, a middle piece goes first: handovers are proven by the first and the
 * last. But one that Prometheus may not have judged yet can hold an overlap, and outranks the claims of long ago.
 */
function leastNeeded(held: readonly Tenure[], next: Tenure): Tenure | undefined {
  const byAge = [...held.toSorted((a, b) => a.serial - b.serial), next];
  const middle = byAge.find((piece, i) => piece.since === byAge[i - 1]?.since && piece.since === byAge[i + 1]?.since);
  const claims = new Set(byAge.map(({ since }) => since)).size;
  const isJudged = middle !== undefined && next.start.hi - middle.end.lo > JUDGED_WITHIN;
  return isJudged || claims <= CLAIMS_ALWAYS_KEPT ? middle : byAge[0];
}

/** Puts a member's new tenure in one of its few slots, so that the exported series stay bounded. */
export function assignSlot(slots: (Tenure | undefined)[], tenure: Tenure): void {
  const free = slots.findIndex((held) => !held);
  if (free >= 0) slots[free] = tenure;
  else if (slots.length < evidence.slots) slots.push(tenure);
  else slots[slots.indexOf(leastNeeded(slots as Tenure[], tenure))] = tenure;
}
