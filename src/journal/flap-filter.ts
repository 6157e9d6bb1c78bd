import type { BlindEvent } from '../core/probe.ts';
import type { Duration, Instant } from '../core/time.ts';

/** Enough for every member of a large config to fail at once. */
const BURST = 5000;
const PER_SECOND = 0.5;
const ALWAYS_KEPT: Duration = 60;

/** Targets that fail and recover all the time would push the evidence of an incident out of a capped journal. */
export class FlapFilter {
  readonly #skipped = new Set<string>();
  #allowance = BURST;
  #refilled?: Instant;

  admits({ at, since, ended, probe, target }: BlindEvent): boolean {
    const key = `${probe} ${target}`;
    // The closing event names the whole blind spot, so a long one is on record even with its opening left out.
    if (ended) return !this.#skipped.delete(key) || at - since >= ALWAYS_KEPT;
    this.#allowance = Math.min(BURST, this.#allowance + (at - (this.#refilled ?? at)) * PER_SECOND);
    this.#refilled = at;
    if (this.#allowance < 1) {
      this.#skipped.add(key);
      return false;
    }
    this.#allowance--;
    return true;
  }
}
