import type { Duration } from '../core/time.ts';
import { checkSeconds, checkTable, checkText, ensureTable, type Pool, type PoolClient, transact } from './postgres.ts';

/** A write was refused because a later token has written. Nothing of it was committed. */
export class StaleTokenError extends Error {
  override readonly name = 'StaleTokenError';
  readonly resource: string;
  readonly token: number;

  constructor(resource: string, token: number) {
    super(`token ${token} is stale: a later one has written to "${resource}"`);
    this.resource = resource;
    this.token = token;
  }
}

export interface GuardOptions<Client extends PoolClient> {
  /** For the database that is written to, which need not be the lease's. */
  pool: Pool<Client>;
  /** What is guarded. Every token for it must come from one lease. */
  resource: string;
  /** Seconds that a statement may run, or a write sit idle. 5 by default. */
  timeout?: Duration;
  /** `skewwatch_fence` by default. It is created if it is missing. */
  table?: string;
}

export interface Guard<Client extends PoolClient = PoolClient> {
  /** Runs `work` in a transaction, unless a later token has written. Writes to one resource run one at a time. */
  write<Result>(token: number, work: (client: Client) => Result | Promise<Result>): Promise<Result>;
}

/** Fences a resource: it remembers the highest token that has written, and reads no clock. */
export async function createGuard<Client extends PoolClient>({
  pool,
  resource,
  timeout = 5,
  table = 'skewwatch_fence',
}: GuardOptions<Client>): Promise<Guard<Client>> {
  checkText('resource', resource);
  checkSeconds('timeout', timeout);
  checkTable(table);
  await ensureTable(pool, table, 'resource text PRIMARY KEY, token bigint NOT NULL');
  // The row stays locked until the commit, so a later token cannot get in between.
  const raise = `
    INSERT INTO ${table} AS fence (resource, token) VALUES ($1, $2)
    ON CONFLICT (resource) DO UPDATE SET token = excluded.token WHERE fence.token <= excluded.token`;

  return {
    async write(token, work) {
      if (!Number.isSafeInteger(token)) throw new TypeError('token must be an integer');
      return transact(pool, { timeout }, async (client) => {
        const { rowCount } = await client.query(raise, [resource, token]);
        if (rowCount === 0) throw new StaleTokenError(resource, token);
        return work(client);
      });
    },
  };
}
