import { evidence } from '../model/evidence.js';
import type { Tenure } from '../model/leader.js';

/**
 * Puts a member's new tenure in one of its few slots, so that the exported series stay bounded. Where gaps have
 * split one claim into pieces, a middle piece goes first: handovers are proven by the first and the last.
 */
export function assignSlot(slots: (Tenure | undefined)[], tenure: Tenure): void {
  const free = slots.findIndex((held) => !held);
  if (free >= 0 || slots.length < evidence.slots) {
    slots[free >= 0 ? free : slots.length] = tenure;
    return;
  }
  const byAge = [...(slots as Tenure[]).toSorted((a, b) => a.serial - b.serial), tenure];
  const middle = byAge.find((piece, i) => piece.since === byAge[i - 1]?.since && piece.since === byAge[i + 1]?.since);
  slots[slots.indexOf(middle ?? byAge[0])] = tenure;
}
