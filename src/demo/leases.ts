import type { ClaimReply } from '../model/claim-reply.js';
import type { Duration } from '../time/clock.js';
import { type SimulatedClock, serve } from './stage.js';

/** An application that holds a lease. `read` is the clock that it checks the lease against: that is the whole bug. */
export class LeaseHolder {
  #deadline = -Infinity;
  #term?: number;

  constructor(
    private readonly host: SimulatedClock,
    private readonly read: 'wall' | 'now',
  ) {}

  take(term: number, length: Duration): void {
    this.#term = term;
    this.#deadline = this.host[this.read]() + length;
  }

  release(): void {
    this.#deadline = -Infinity;
  }

  serve(): Promise<string> {
    return serve((_, response) => {
      const leader = this.host[this.read]() < this.#deadline;
      const reply: ClaimReply = { leader, term: leader ? this.#term : undefined, time_seconds: this.host.wall() };
      response.end(JSON.stringify(reply));
    });
  }
}
