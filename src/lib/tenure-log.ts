import type { Instant } from '../core/time.ts';
import type { ClaimReply } from '../systems/http/claim-reply.ts';

const KEPT_TENURES = 32;

interface Entry {
  start: Instant;
  end?: Instant;
  term?: number;
}

/** One member's last tenures, on its own monotonic clock. */
export class TenureLog {
  readonly #entries: Entry[] = [];

  get open(): Entry | undefined {
    const last = this.#entries.at(-1);
    return last?.end === undefined ? last : undefined;
  }

  begin(start: Instant, term?: number): void {
    this.end(start);
    if (this.#entries.push({ start, term }) > KEPT_TENURES) this.#entries.shift();
  }

  end(at: Instant): void {
    const { open } = this;
    if (open) open.end = at;
  }

  reply(now: Instant): ClaimReply {
    return {
      leader: this.open !== undefined,
      term: this.open?.term,
      uptime_seconds: now,
      tenures: this.#entries.map(({ start, end, term }) => ({
        start_age_seconds: now - start,
        end_age_seconds: end === undefined ? undefined : now - end,
        term,
      })),
    };
  }
}
