import type { Instant, Timed } from '../../core/time.ts';
import type { Claim } from '../model.ts';

/**
 * What a yes is worth. It is `withdrawn` if the member was seen to release the lock. It is `doubtful` if the member is
 * being shut down without the lock, and was not seen to release it: it may still lead, or only its gauge may linger.
 */
export type Weight = 'counts' | 'withdrawn' | 'doubtful';

/**
 * A pod that is shutting down gives up its Lease and leaves its gauge at 1. So where members can be leaving, a yes
 * waits here until the store, asked after it, names the member, or else discovery, asked after it, tells whether
 * the member is leaving.
 */
export class PendingClaims {
  readonly #waiting: Timed<Claim>[] = [];
  readonly #track: (answer: Timed<Claim>, weight: Weight) => void;

  constructor(track: (answer: Timed<Claim>, weight: Weight) => void) {
    this.#track = track;
  }

  /** A no waits too if a yes is ahead of it, since answers must be weighed in order. */
  add(answer: Timed<Claim>): void {
    this.#waiting.push(answer);
    this.release(Number.NEGATIVE_INFINITY, 'counts');
  }

  waitsFor(askedAt: Instant): boolean {
    return (this.#waiting[0]?.received ?? Number.POSITIVE_INFINITY) <= askedAt;
  }

  /** Settles the claims received before the store or discovery was asked. */
  release(askedAt: Instant, weight: Weight): void {
    for (
      let next = this.#waiting[0];
      next && (!next.value.leader || next.received <= askedAt);
      next = this.#waiting[0]
    ) {
      this.#waiting.shift();
      this.#track(next, next.value.leader ? weight : 'counts');
    }
  }
}
