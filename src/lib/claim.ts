import type { ClaimReply } from '../systems/http/claim-reply.ts';
import { type Clocks, hostClocks } from './clock.ts';
import { TenureLog } from './tenure-log.ts';

export type { ClaimReply, Clocks };

const LONGEST_PROMISE = 365 * 86_400;

/** The part of a `node:http` or express response that the handler uses. */
export interface ClaimResponse {
  writeHead(status: number, headers: Record<string, string>): unknown;
  end(body: string): unknown;
}

/** This process's belief that it leads. Its functions need no `this`. */
export interface ClaimView {
  isLeader(): boolean;
  /** What `handler` serves, for any other framework. Make a new one for each request. */
  reply(): ClaimReply;
  /** A request handler for express or `node:http`. */
  handler(request: unknown, response: ClaimResponse): void;
}

export interface Claim extends ClaimView {
  /**
   * Begins a tenure, or carries on the open one if `term` is the same. With `until`, an instant on `now()`, the
   * tenure ends at that instant unless it is carried on first, even if the process is paused then.
   */
  lead(options?: { term?: number; until?: number }): void;
  /** Ends the open tenure, if there is one. Call it before the lock is given up. */
  follow(): void;
  /** Seconds on the clock that tenures are timed by. */
  now(): number;
}

export interface ClaimOptions {
  /** For tests. By default CLOCK_BOOTTIME and the system's wall clock. */
  clock?: Clocks;
}

/** `settle` brings the log up to date, and returns an instant at which it was true. */
function view(log: TenureLog, clock: Clocks, settle: () => number): ClaimView {
  const id = crypto.randomUUID();
  const reply = () => ({ ...log.reply(settle()), id, time_seconds: clock.wall() });
  function answer(): [status: number, body: object] {
    try {
      return [200, reply()];
    } catch {
      // Under node:http a throw would end the application.
      return [500, { error: 'the election could not be asked' }];
    }
  }
  return {
    reply,
    isLeader() {
      settle();
      return log.open !== undefined;
    },
    handler(_, response) {
      const [status, body] = answer();
      response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
      response.end(JSON.stringify(body));
    },
  };
}

function checkTerm(term: number | undefined): void {
  if (term !== undefined && !Number.isSafeInteger(term)) throw new TypeError('term must be an integer');
}

/** For an election that tells you when it is won and lost. */
export async function createClaim(options: ClaimOptions = {}): Promise<Claim> {
  const clock = options.clock ?? (await hostClocks());
  const log = new TenureLog();
  let deadline = Number.POSITIVE_INFINITY;

  function settle() {
    const now = clock.now();
    if (now >= deadline) log.end(deadline);
    return now;
  }

  return {
    ...view(log, clock, settle),
    now: () => clock.now(),
    follow: () => log.end(settle()),
    lead({ term, until = Number.POSITIVE_INFINITY } = {}) {
      checkTerm(term);
      const now = settle();
      if (typeof until !== 'number' || !(until < now + LONGEST_PROMISE || until === Number.POSITIVE_INFINITY)) {
        throw new TypeError('until must be an instant on now(), within a year; it is not wall-clock time');
      }
      if (until <= now) return log.end(now);
      if (!log.open || log.open.term !== term) log.begin(now, term);
      deadline = until;
    },
  };
}

/**
 * For an election that can only be asked. It is asked for each reply and each call of `isLeader`. A tenure runs from
 * the first yes to the last, so it is never longer than the belief was.
 */
export async function wrapElection(
  ask: () => boolean | { leader: boolean; term?: number },
  options: ClaimOptions = {},
): Promise<ClaimView> {
  const clock = options.clock ?? (await hostClocks());
  const log = new TenureLog();
  let lastYes = 0;

  return view(log, clock, () => {
    const asked = clock.now();
    const answer = ask();
    const { leader, term } = typeof answer === 'boolean' ? { leader: answer, term: undefined } : { ...answer };
    if (typeof leader !== 'boolean') throw new TypeError('the election must answer true, false or { leader, term }');
    checkTerm(term);
    if (!leader || log.open?.term !== term) log.end(lastYes);
    if (!leader) return asked;
    // A pause can fall on either side of the question, so a start is timed after it and a further yes before it.
    lastYes = log.open ? asked : clock.now();
    if (!log.open) log.begin(lastYes, term);
    return lastYes;
  });
}
