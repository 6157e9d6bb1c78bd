import type { Duration } from '../../core/time.ts';
import type { ExpiryClock, MemberState, NewRecord, Reading, TtlSource, Written } from '../ttl-kind.ts';
import type { SqlClient } from './client.ts';
import type { Row } from './dialect.ts';
import { StatementError } from './errors.ts';
import { type ExpiryRule, readShifts, shiftQuery } from './expiry-rule.ts';
import { readState, type ServerState, stateColumns } from './server.ts';

const micros = (seconds: Duration) => Math.round(seconds * 1e6);

/** The key column's name is ours alone, so a `table` that names one of the user's by mistake is left untouched. */
const KEY = 'skewwatch_key';

export class SqlTtlSource implements TtlSource<string> {
  identity?: string;
  /** Why it is not known whether this server is a replica. Nothing is written to it meanwhile. */
  #doubt?: StatementError;
  readonly #client: SqlClient;
  readonly #rule: ExpiryRule;
  readonly #table: string;
  readonly #listSources?: string;

  /** `listSources` is asked of a writable server before it counts as a writer. */
  constructor(client: SqlClient, rule: ExpiryRule, table: string, listSources?: string) {
    this.#client = client;
    this.#rule = rule;
    this.#table = table;
    this.#listSources = listSources;
  }

  async state(): Promise<MemberState> {
    const { writable } = await this.#select(`SELECT ${stateColumns(this.#client.dialect)}`);
    if (!writable || !this.#listSources) return { writer: writable };
    try {
      const sources = await this.#client.query(this.#listSources);
      this.#doubt = undefined;
      return { writer: sources.length === 0 };
    } catch (error) {
      if (!(error instanceof StatementError)) throw error;
      this.#doubt = error;
      return { writer: true };
    }
  }

  async clock(): Promise<ExpiryClock> {
    const { clock, row } = await this.#select(shiftQuery(this.#client.dialect, this.#rule));
    return { ...clock, ...readShifts(row) };
  }

  async write({ key, lifetime }: NewRecord): Promise<Written<string>> {
    const { sql, parameter } = this.#client.dialect;
    // The sweep goes by a deadline of its own, which no time zone can shift.
    await this.#change(
      `INSERT INTO ${this.#table} (${KEY}, expires_at, unix_micros)
      VALUES (${parameter(1)}, ${sql.plusMicros(this.#rule.now, micros(lifetime))}, ${sql.clock} + ${micros(lifetime)})`,
      key,
    );
    return { handle: key };
  }

  async read(key: string): Promise<Reading> {
    const { dialect } = this.#client;
    const { row } = await this.#select(
      `SELECT ${stateColumns(dialect)}, (
        SELECT CASE WHEN ${this.#rule.predicate} THEN 1 ELSE 0 END FROM ${this.#table} WHERE ${KEY} = ${dialect.parameter(1)}
      ) AS served`,
      [key],
    );
    if (row?.served === null) return 'missing';
    return row?.served === '1' ? 'served' : 'expired';
  }

  remove(key: string): Promise<void> {
    return this.#change(`DELETE FROM ${this.#table} WHERE ${KEY} = ${this.#client.dialect.parameter(1)}`, key);
  }

  sweep({ keyPrefix, expiredFor }: { keyPrefix?: string; expiredFor: Duration }): Promise<void> {
    const { sql, parameter } = this.#client.dialect;
    return this.#change(
      `DELETE FROM ${this.#table} WHERE ${KEY} LIKE ${parameter(1)} OR unix_micros < ${sql.clock} - ${micros(expiredFor)}`,
      keyPrefix ? `${keyPrefix}%` : '',
    );
  }

  close(): void {
    this.#client.close();
  }

  /** Every answer names its server: a pooler can move to another and keep our connection open. */
  async #select(sql: string, values?: string[]): Promise<ServerState & { row?: Row }> {
    const [row] = await this.#client.query(sql, values);
    const state = readState(row);
    this.identity = state.identity;
    return { ...state, row };
  }

  async #change(sql: string, value: string): Promise<void> {
    if (this.#doubt) throw this.#doubt;
    await this.#client.query(sql, [value]);
  }
}
