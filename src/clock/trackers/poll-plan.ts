import type { Reason } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';

/** RFC 4330, section 10. */
export const SHORTEST_INTERVAL: Duration = 15;
/** The NTP Pool's terms for a client that does not discipline a clock. */
const POOL_INTERVAL: Duration = 1800;
const LONGEST_BACKOFF: Duration = 1024;
/** A server can ask to be polled less often (a RATE kiss). A forged or faulty one must not silence it for days. */
const LONGEST_KISSED_INTERVAL: Duration = 8192;

export const isPool = (host: string): boolean => /(^|\.)pool\.ntp\.org\.?$/i.test(host);

/** Decides how long to wait before the next request to one NTP server. */
export class PollPlan {
  #interval: Duration;
  #wait: Duration;
  #failures = 0;
  /** A server that limits its rate drops requests, so a missing reply from it is not retried early. */
  #rateLimited: boolean;

  constructor(interval: Duration, pool: boolean) {
    this.#rateLimited = pool;
    this.#interval = pool ? Math.max(interval, POOL_INTERVAL) : interval;
    this.#wait = this.#interval;
  }

  /** A sample that has missed three polls no longer counts. */
  get staleAfter(): Duration {
    return 3.5 * this.#interval;
  }

  /** `random` is from 0 to 1. It keeps a fleet that was started together from polling together. */
  wait(random: number): Duration {
    return this.#wait * (1 + random / 16);
  }

  succeeded(): void {
    this.#failures = 0;
    this.#wait = this.#interval;
  }

  /** `sent` is whether a packet left for the server. */
  failed(reason: Reason, sent: boolean): void {
    if (reason === 'kiss_rate') {
      this.#rateLimited = true;
      this.#interval = Math.max(this.#interval, Math.min(2 * this.#interval, LONGEST_KISSED_INTERVAL));
    }
    // One lost packet is tried again soon. A server that did answer is asked no sooner than usual.
    const unanswered = ['timeout', 'refused', 'unreachable', 'clock_step'].includes(reason);
    const first = !sent || (unanswered && !this.#rateLimited) ? SHORTEST_INTERVAL : this.#interval;
    this.#wait = Math.min(first * 2 ** this.#failures++, Math.max(this.#interval, LONGEST_BACKOFF));
  }
}
