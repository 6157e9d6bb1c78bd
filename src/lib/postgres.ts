import type { Duration } from '../time/clock.js';

/** The part of `pg`'s PoolClient that is used here. */
export interface PoolClient {
  // biome-ignore lint/suspicious/noExplicitAny: rows are whatever the query selects, as in `pg` itself
  query(text: string, values?: unknown[]): Promise<{ rows: any[]; rowCount: number | null }>;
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
  client.on('error', ignore);
  return {
    client,
    giveBack({ broken }: { broken: boolean }) {
      client.release(broken);
      if (!broken) client.removeListener('error', ignore);
    },
  };
}

export interface TransactionRules {
  /** The server ends a statement that runs this long, and a session that idles this long in the transaction. */
  timeout: Duration;
  /** Sent in one message with COMMIT, so no pause of this process can come between them. */
  lastCheck?: string;
}

export async function transact<Client extends PoolClient, Result>(
  pool: Pool<Client>,
  { timeout, lastCheck = 'SELECT' }: TransactionRules,
  work: (client: Client) => Result | Promise<Result>,
): Promise<Result> {
  const { client, giveBack } = await borrow(pool);
  const ms = Math.ceil(timeout * 1000);
  let broken = false;
  try {
    await client.query(
      `BEGIN; SET LOCAL statement_timeout = ${ms}; SET LOCAL idle_in_transaction_session_timeout = ${ms}`,
    );
    const result = await work(client);
    // This also fails if `work` swallowed an error, where a bare COMMIT would roll back and report success.
    await client.query(`SET CONSTRAINTS ALL IMMEDIATE; ${lastCheck}; COMMIT`);
    return result;
  } catch (error) {
    await client.query('ROLLBACK').catch(() => {
      broken = true;
    });
    throw error;
  } finally {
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
