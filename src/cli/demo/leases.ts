import type { Duration } from '../../core/time.ts';
import type { ClaimReply } from '../../systems/http/claim-reply.ts';
import { type SimulatedClock, serve } from './stage.ts';

/** An application that holds a lease. `read` is the clock that it checks the lease against: that is the whole bug. */
export class LeaseHolder {
  #deadline = -Infinity;
  #term?: number;
  readonly #host: SimulatedClock;
  readonly #read: 'wall' | 'now';

  constructor(host: SimulatedClock, read: 'wall' | 'now') {
    this.#host = host;
    this.#read = read;
  }

  take(term: number, length: Duration): void {
    this.#term = term;
    this.#deadline = this.#host[this.#read]() + length;
  }

  release(): void {
    this.#deadline = -Infinity;
  }

  serve(): Promise<string> {
    return serve((_, response) => {
      const leader = this.#host[this.#read]() < this.#deadline;
      const reply: ClaimReply = { leader, term: leader ? this.#term : undefined, time_seconds: this.#host.wall() };
      response.end(JSON.stringify(reply));
    });
  }
}
