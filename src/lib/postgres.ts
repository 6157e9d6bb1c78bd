import type { Duration } from '../core/time.ts';

/** The part of `pg`'s PoolClient that is used here. */
export interface PoolClient {
  // biome-ignore lint/suspicious/noExplicitAny: rows are whatever the query selects, as in `pg` itself
  query(text: string, values?: unknown[]): Promise<{ rows: any[]; rowCount: number | null }>;
  escapeLiteral(text: string): string;
  release(destroy?: boolean): void;
  on(event: 'error', listener: (error: Error) => void): unknown;
  removeListener(event: 'error', listener: (error: Error) => void): unknown;
}

/** The part of `pg`'s Pool that is used here. */
export interface Pool<Client extends PoolClient = PoolClient> {
  connect(): Promise<Client>;
  /** Never called. It mirrors `pg`'s second overload, so that TypeScript infers `Client` from the first. */
  connect(callback: never): void;
  options?: { max?: number };
}

export const sqlState = (error: unknown): string => String((error as { code?: unknown } | undefined)?.code);

/** A table's name goes into the text of queries, so only plain ones are taken. */
export function checkTable(table: string): void {
  if (!/^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}$/.test(table)) {
    throw new TypeError('table must be a lower-case name such as leases or app.leases');
  }
}

export function checkText(option: string, value: unknown): void {
  if (typeof value !== 'string' || value === '') throw new TypeError(`${option} must be some text`);
}

const LONGEST: Duration = 3600;

export function checkSeconds(option: string, value: unknown): void {
  if (typeof value !== 'number' || !(value >= 0.001 && value <= LONGEST)) {
    throw new RangeError(`${option} must be between 0.001 and ${LONGEST} seconds`);
  }
}

/** A client whose broken connection fails its next query, rather than the process. */
export async function borrow<Client extends PoolClient>(pool: Pool<Client>) {
  const client = await pool.connect();
  const ignore = () => {};
  let given = false;
  client.on('error', ignore);
  return {
    client,
    giveBack({ broken }: { broken: boolean }) {
      if (given) return;
      given = true;
      client.release(broken);
      if (!broken) client.removeListener('error', ignore);
    },
  };
}

/** A query that `work` left running would come after the commit or the rollback, and so commit with no check. */
async function lend<Client extends PoolClient, Result>(
  client: Client,
  work: (client: Client) => Result | Promise<Result>,
): Promise<Result> {
  let open = true;
  const query: PoolClient['query'] = (...request) => {
    if (!open) throw new Error('the transaction has ended; await every query inside it');
    return client.query(...request);
  };
  try {
    return await work(new Proxy(client, { get: (_, key) => (key === 'query' ? query : Reflect.get(client, key)) }));
  } finally {
    open = false;
  }
}

export const timeLimit = (setting: string, seconds: Duration) => `SET LOCAL ${setting} = ${Math.ceil(seconds * 1000)}`;

export interface TransactionRules {
  /** The server ends a statement that runs this long, and a session that idles this long in the transaction. */
  timeout: Duration;
  /** Sent in one message with COMMIT, so no pause of this process can come between them. */
  lastCheck?: string;
  /** `timeout` after it aborts, the connection is closed: behind a cut, the server's own timeouts never reach us. */
  signal?: AbortSignal;
}

export async function transact<Client extends PoolClient, Result>(
  pool: Pool<Client>,
  { timeout, lastCheck = 'SELECT', signal }: TransactionRules,
  work: (client: Client) => Result | Promise<Result>,
): Promise<Result> {
  const { client, giveBack } = await borrow(pool);
  let broken = false;
  let timer: NodeJS.Timeout | undefined;
  const hangUpSoon = () => {
    timer = setTimeout(giveBack, timeout * 1000, { broken: true });
  };
  signal?.addEventListener('abort', hangUpSoon);
  if (signal?.aborted) hangUpSoon();
  try {
    await client.query(
      `BEGIN; ${timeLimit('statement_timeout', timeout)}; ${timeLimit('idle_in_transaction_session_timeout', timeout)}`,
    );
    const result = await lend(client, work);
    // This also fails if `work` swallowed an error, where a bare COMMIT would roll back and report success.
    await client.query(`SET CONSTRAINTS ALL IMMEDIATE; ${lastCheck}; COMMIT`);
    return result;
  } catch (error) {
    await client.query('ROLLBACK').catch(() => {
      broken = true;
    });
    throw error;
  } finally {
    signal?.removeEventListener('abort', hangUpSoon);
    clearTimeout(timer);
    giveBack({ broken });
  }
}

/** Looks first, since even CREATE TABLE IF NOT EXISTS needs the right to create. */
export function ensureTable(pool: Pool, table: string, columns: string): Promise<void> {
  return transact(pool, { timeout: 30 }, async (client) => {
    const { rows } = await client.query('SELECT to_regclass($1)::text AS found', [table]);
    if (rows[0].found !== null) return;
    await client.query(
      `SELECT pg_advisory_xact_lock(hashtext('skewwatch')); CREATE TABLE IF NOT EXISTS ${table} (${columns})`,
    );
  });
}
