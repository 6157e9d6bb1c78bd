import type { Instant, Timed } from '../../core/time.ts';
import type { Claim } from '../model.ts';

/**
 * A pod that is shutting down gives up its Lease and leaves its gauge at 1. So where members can be leaving, a yes
 * waits here until the store, asked after it, names the member, or else discovery, asked after it, tells whether
 * the member is leaving.
 */
export class PendingClaims {
  readonly #waiting: Timed<Claim>[] = [];
  readonly #track: (answer: Timed<Claim>, counts: boolean) => void;

  constructor(track: (answer: Timed<Claim>, counts: boolean) => void) {
    this.#track = track;
  }

  /** A no waits too if a yes is ahead of it, since answers must be weighed in order. */
  add(answer: Timed<Claim>): void {
    this.#waiting.push(answer);
    this.release(Number.NEGATIVE_INFINITY, true);
  }

  waitsFor(askedAt: Instant): boolean {
    return (this.#waiting[0]?.received ?? Number.POSITIVE_INFINITY) <= askedAt;
  }

  /** Settles the claims received before a witness was asked. */
  release(askedAt: Instant, counts: boolean): void {
    for (
      let next = this.#waiting[0];
      next && (!next.value.leader || next.received <= askedAt);
      next = this.#waiting[0]
    ) {
      this.#waiting.shift();
      this.#track(next, counts);
    }
  }
}
