import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Duration } from '../core/time.ts';
import { type ClaimOptions, type ClaimView, createClaim } from './claim.ts';
import { LeaseConnection } from './lease-connection.ts';
import { LEASE_COLUMNS, leaseSql } from './lease-sql.ts';
import { holdTenure, type Tenure } from './lease-tenure.ts';
import { checkSeconds, checkTable, checkText, ensureTable, type Pool, type PoolClient, sqlState } from './postgres.ts';

export { createGuard, type Guard, type GuardOptions, StaleTokenError } from './guard.ts';
export { LeaseLostError, type Tenure } from './lease-tenure.ts';
export type { Pool, PoolClient };

/** Covers the holder's clock slowed and the database's sped up, both at chrony's fastest slew of 1/12. */
const DRIFT_SHARE = 1 / 6;

export interface LeaseOptions<Client extends PoolClient> extends ClaimOptions {
  /** A `pg` Pool. The lease keeps one of its connections until `close`. */
  pool: Pool<Client>;
  /** What is competed for. */
  name: string;
  /** This process's member name in skewwatch's config. The hostname by default. It need not be unique. */
  holder?: string;
  /** Seconds that the database keeps the lease after a heartbeat. 5 by default. */
  ttl?: Duration;
  /** Seconds between heartbeats, and between tries to acquire. A fifth of `ttl` by default. */
  heartbeat?: Duration;
  /** Seconds by which the holder gives up before the database does. A sixth of `ttl` by default. */
  margin?: Duration;
  /** `skewwatch_lease` by default. It is created if it is missing. */
  table?: string;
  /** Told of each failed request that the lease gets over by itself. By default a process warning. */
  onError?(error: Error): void;
}

export interface Lease<Client extends PoolClient = PoolClient> extends ClaimView {
  /** Waits until this process holds the lease. Rejects when `signal` aborts or the lease is closed. */
  acquire(options?: { signal?: AbortSignal }): Promise<Tenure<Client>>;
  /** Releases the tenure, if there is one, and gives the connection back. Call it before `pool.end()`. */
  close(): Promise<void>;
}

const warn = (error: Error) => process.emitWarning(error.message || sqlState(error), 'SkewwatchLease');

/** SQLSTATE class 42, a missing table or privilege: no retry will mend it. */
const isPermanent = (error: unknown) => sqlState(error).startsWith('42');

export async function createLease<Client extends PoolClient>({
  pool,
  name,
  holder = hostname(),
  ttl = 5,
  heartbeat = ttl / 5,
  margin = ttl * DRIFT_SHARE,
  table = 'skewwatch_lease',
  onError = warn,
  clock,
}: LeaseOptions<Client>): Promise<Lease<Client>> {
  checkText('name', name);
  checkText('holder', holder);
  checkTable(table);
  for (const [option, seconds] of Object.entries({ ttl, heartbeat, margin })) checkSeconds(option, seconds);
  const validity = ttl - margin;
  if (heartbeat > validity / 2) throw new RangeError('heartbeat must be at most half of ttl less margin');

  const claim = await createClaim({ clock });
  await ensureTable(pool, table, LEASE_COLUMNS);
  // A request that hangs leaves time for another on a new connection.
  const line = new LeaseConnection(pool, (validity - heartbeat) / 2);
  const sql = leaseSql(table, ttl);
  const parts = { pool, line, sql, claim, ttl, heartbeat, validity, onError };
  const closing = new AbortController();
  let tenure: Tenure<Client> | undefined;
  let campaigning: Promise<Tenure<Client>> | undefined;
  let closed: Promise<void> | undefined;

  async function attempt(stop: AbortSignal): Promise<Tenure<Client> | undefined> {
    const sent = claim.now();
    const token = await line.query((quote) => sql.acquire(quote(name), quote(holder)));
    if (token === undefined) return undefined;
    if (!stop.aborted && claim.now() < sent + validity) {
      tenure = holdTenure(parts, token, sent);
      return tenure;
    }
    await line.query(() => sql.release(token));
    return undefined;
  }

  async function campaign(stop: AbortSignal): Promise<Tenure<Client>> {
    // A tenure that ran out here may still stand in the database, where it keeps everybody waiting.
    if (!stop.aborted) await tenure?.release();
    while (!stop.aborted) {
      try {
        const won = await attempt(stop);
        if (won) return won;
      } catch (error) {
        if (isPermanent(error)) throw error;
        onError(error as Error);
      }
      await sleep(heartbeat * 1000, undefined, { signal: stop }).catch(() => {});
    }
    throw stop.reason;
  }

  async function close() {
    closing.abort(new DOMException('the lease is closed', 'AbortError'));
    await Promise.allSettled([campaigning, tenure?.release()]);
    await line.close();
  }

  return {
    handler: claim.handler,
    reply: claim.reply,
    isLeader: () => tenure?.held() ?? false,
    async acquire({ signal } = {}) {
      if (campaigning || tenure?.held()) throw new Error(`this process already holds or waits for "${name}"`);
      campaigning = campaign(signal ? AbortSignal.any([signal, closing.signal]) : closing.signal);
      try {
        return await campaigning;
      } finally {
        campaigning = undefined;
      }
    },
    close() {
      closed ??= close();
      return closed;
    },
  };
}
