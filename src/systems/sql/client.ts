import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import type { Target } from '../access.ts';
import type { Connection } from '../election-kind.ts';
import { SqlConnection } from './connection.ts';
import type { Dialect, Mode, Row } from './dialect.ts';
import { NoTlsError } from './errors.ts';
import { loginOf } from './login.ts';

/** An endpoint that moves by DNS leaves old connections on the old server, so none is kept for longer than this. */
const CONNECTION_LIFE: Duration = 30;

/** Servers lock an account, or block a whole host, after many failed logins. */
const isRefusedLogin = (error: unknown): error is ProbeError =>
  error instanceof ProbeError && (error.reason === 'unauthorized' || error.reason === 'tls');

/** A connection to one SQL server, made on first use. */
export class SqlClient implements Connection {
  #line?: SqlConnection;
  /** Takes over once it has logged in. Until then the old line serves, as it must on a server that is full. */
  #successor?: SqlConnection;
  #openedAt = 0;
  /** It stands for `wait` after the last try. The wait doubles with each refusal in a row. */
  #refusal?: { error: ProbeError; wait: Duration };
  #tlsIsOptional = false;
  /** The server turned down optional TLS. It is offered TLS again once a line breaks. */
  #plain = false;
  readonly dialect: Dialect;
  readonly #target: Target;
  readonly #mode: Mode;
  readonly #life: number;

  constructor(dialect: Dialect, target: Target, mode: Mode = 'read', life = CONNECTION_LIFE) {
    this.dialect = dialect;
    this.#target = target;
    this.#mode = mode;
    this.#life = life;
  }

  async query(sql: string, values: string[] = []): Promise<Row[]> {
    const refusal = this.#refusal;
    if (refusal && this.#age() < refusal.wait) throw refusal.error;
    this.#refusal = undefined;
    try {
      return await this.#lineToUse()
        .query(sql, values)
        .catch((error) => this.#withoutTls(error).query(sql, values));
    } catch (error) {
      if (isRefusedLogin(error)) {
        this.#refusal = { error, wait: refusal ? Math.min(2 * refusal.wait || 1, this.#life) : 0 };
      }
      throw error;
    }
  }

  close(): void {
    this.#line?.close();
    this.#successor?.close();
    this.#line = undefined;
    this.#successor = undefined;
  }

  #age(): Duration {
    return (performance.now() - this.#openedAt) / 1000;
  }

  /** The line to ask again on, if all that was wrong is that the server has no TLS and the URL only prefers it. */
  #withoutTls(error: unknown): SqlConnection {
    if (!(error instanceof NoTlsError && this.#tlsIsOptional && this.#line)) throw error;
    this.#plain = true;
    if (this.#line.broken) this.#line = this.#open();
    return this.#line;
  }

  #lineToUse(): SqlConnection {
    if (!this.#line || this.#line.broken) {
      this.close();
      this.#plain = false;
      this.#line = this.#open();
    } else if (this.#successor?.idle && this.#line.idle) {
      this.#line.close();
      this.#line = this.#successor;
      this.#successor = undefined;
    } else if (this.#age() > this.#life) {
      this.#renew();
    }
    return this.#line;
  }

  #open(): SqlConnection {
    this.#openedAt = performance.now();
    const login = loginOf(this.#target, this.dialect.port);
    this.#tlsIsOptional = login.tlsMode === 'optional';
    return new SqlConnection(this.dialect, this.#plain ? { ...login, tls: undefined } : login, this.#mode);
  }

  #renew(): void {
    this.#successor?.close();
    try {
      this.#successor = this.#open();
    } catch {
      // A password file that is being replaced is no reason to fail a probe on a line that works.
    }
  }
}
