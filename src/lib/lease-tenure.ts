import { setMaxListeners } from 'node:events';
import type { Duration, Instant } from '../core/time.ts';
import type { Claim } from './claim.ts';
import type { LeaseConnection } from './lease-connection.ts';
import { type LeaseSql, NOT_HELD } from './lease-sql.ts';
import { checkSeconds, type Pool, type PoolClient, sqlState, transact } from './postgres.ts';

const ENDINGS = {
  expired: 'no heartbeat was answered in time',
  refused: 'the database no longer gives it to this holder',
  released: 'it was released',
};

/** The reason of a tenure's aborted signal. A transaction that fails with it has committed nothing. */
export class LeaseLostError extends Error {
  override readonly name = 'LeaseLostError';
  readonly reason: keyof typeof ENDINGS;
  readonly token: number;

  constructor(reason: keyof typeof ENDINGS, token: number) {
    super(`the lease with token ${token} has ended: ${ENDINGS[reason]}`);
    this.reason = reason;
    this.token = token;
  }
}

/** One unbroken hold on a lease. Once it has ended it stays ended. */
export interface Tenure<Client extends PoolClient = PoolClient> {
  /** The fencing token: higher than that of every earlier tenure. */
  readonly token: number;
  /** Aborts with a `LeaseLostError` when the tenure ends. After a pause it can lag `held()`. */
  readonly signal: AbortSignal;
  /** Reads the clock, so it is right straight after a pause or a suspend. */
  held(): boolean;
  /**
   * Runs `work` in a transaction that commits only if the database, by its own clock, still gives the lease to this
   * tenure. `timeout` is how many seconds a statement may run or the transaction sit idle: the lease's ttl by default.
   */
  transaction<Result>(
    work: (client: Client) => Result | Promise<Result>,
    options?: { timeout?: Duration },
  ): Promise<Result>;
  /** Ends the tenure at once, then frees the row. If the database cannot be reached, the row runs out by itself. */
  release(): Promise<void>;
}

export interface LeaseParts<Client extends PoolClient> {
  pool: Pool<Client>;
  line: LeaseConnection;
  sql: LeaseSql;
  claim: Claim;
  ttl: Duration;
  heartbeat: Duration;
  /** How long after a request was sent its success can be relied on. */
  validity: Duration;
  onError(error: Error): void;
}

/** Keeps up a lease that was granted to a request sent at `sent`. */
export function holdTenure<Client extends PoolClient>(
  { pool, line, sql, claim, ttl, heartbeat, validity, onError }: LeaseParts<Client>,
  token: number,
  sent: Instant,
): Tenure<Client> {
  const ended = new AbortController();
  const { signal } = ended;
  // Each open transaction listens.
  setMaxListeners(0, signal);
  let deadline = sent;
  let expiryTimer: NodeJS.Timeout | undefined;
  let beatTimer: NodeJS.Timeout | undefined;
  let released: Promise<void> | undefined;

  const at = (instant: Instant, run: () => void) => setTimeout(run, Math.max(0, instant - claim.now()) * 1000);

  function end(reason: LeaseLostError['reason']) {
    if (signal.aborted) return;
    claim.follow();
    clearTimeout(expiryTimer);
    clearTimeout(beatTimer);
    ended.abort(new LeaseLostError(reason, token));
  }

  function held() {
    if (!signal.aborted && !claim.isLeader()) end('expired');
    return !signal.aborted;
  }

  function watchDeadline() {
    clearTimeout(expiryTimer);
    if (held()) expiryTimer = at(deadline, watchDeadline);
  }

  function extend(from: Instant) {
    deadline = from + validity;
    claim.lead({ term: token, until: deadline });
    watchDeadline();
  }

  async function beat() {
    if (!held()) return;
    const asked = claim.now();
    try {
      const renewed = await line.query(() => sql.renew(token));
      if (held() && renewed === undefined) end('refused');
      if (held()) extend(asked);
    } catch (error) {
      onError(error as Error);
    } finally {
      if (held()) beatTimer = at(asked + heartbeat, beat);
    }
  }

  function throwIfEnded() {
    if (!held()) throw signal.reason;
  }

  extend(sent);
  if (held()) beatTimer = at(sent + heartbeat, beat);

  return {
    token,
    signal,
    held,
    async transaction(work, { timeout = ttl } = {}) {
      checkSeconds('timeout', timeout);
      throwIfEnded();
      try {
        return await transact(pool, { timeout, lastCheck: sql.validate(token), signal }, async (client) => {
          throwIfEnded();
          const result = await work(client);
          throwIfEnded();
          return result;
        });
      } catch (error) {
        if (sqlState(error) !== NOT_HELD) throw error;
        end('refused');
        throw signal.reason;
      }
    },
    release() {
      if (held()) end('released');
      released ??= line.query(() => sql.release(token)).then(() => {}, onError);
      return released;
    },
  };
}
