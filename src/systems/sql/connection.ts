import { Socket } from 'node:net';
import { asProbeError } from '../../core/failure.ts';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { lookup } from '../resolver.ts';
import type { Dialect, Mode, Row, Session } from './dialect.ts';
import { closed, notThisProtocol, StatementError } from './errors.ts';
import type { Login } from './login.ts';

const GOODBYE_MS = 1000;

/** The drivers call `connect(port, host)`, which leaves no room for a `lookup`. */
class ResolvingSocket extends Socket {
  override connect(port: unknown, host?: unknown): this {
    return super.connect({ port: Number(port), host: String(host), lookup });
  }
}

/** One connection, from its login to its first failure. */
export class SqlConnection {
  readonly #socket = new ResolvingSocket().setNoDelay();
  readonly #waiting = new Set<(error: ProbeError) => void>();
  readonly #opening: Promise<Session>;
  #session?: Session;
  #failure?: ProbeError;
  #received = 0;
  readonly #dialect: Dialect;

  constructor(dialect: Dialect, login: Login, mode: Mode) {
    this.#dialect = dialect;
    const wire = { socket: this.#socket, watch: this.#watch, fail: this.#fail };
    this.#watch(this.#socket);
    this.#opening = dialect.open(wire, login, mode);
    this.#opening.then((session) => {
      this.#session = session;
    }, this.#fail);
  }

  get broken(): boolean {
    return this.#failure !== undefined;
  }

  /** Logged in, with nothing in flight. */
  get idle(): boolean {
    return this.#session !== undefined && !this.broken && this.#waiting.size === 0;
  }

  query(sql: string, values: string[]): Promise<Row[]> {
    return new Promise((resolve, reject) => {
      this.#received = 0;
      this.#waiting.add(reject);
      this.#opening
        .then((session) => session.query(sql, values))
        .then(
          (rows) => {
            this.#waiting.delete(reject);
            resolve(rows);
          },
          (error) => {
            const failure = this.#explain(error);
            if (!(failure instanceof StatementError)) return this.#fail(failure);
            this.#waiting.delete(reject);
            reject(failure);
          },
        );
    });
  }

  close(): void {
    if (this.idle) {
      this.#failure = this.#explain(closed());
      this.#session?.end();
      this.#socket.unref();
      setTimeout(() => this.#socket.destroy(), GOODBYE_MS).unref();
    } else this.#fail(closed());
  }

  #explain(error: unknown): ProbeError {
    return error instanceof ProbeError ? error : (this.#dialect.explain(error) ?? asProbeError(error));
  }

  readonly #fail = (error: unknown): void => {
    this.#failure ??= this.#explain(error);
    this.#socket.destroy();
    for (const reject of this.#waiting) reject(this.#failure);
    this.#waiting.clear();
  };

  /** The drivers buffer a reply of any size, and their parsers throw from inside the stream's event. */
  readonly #watch = (stream: Socket): void => {
    const emit = stream.emit.bind(stream) as (event: string, ...args: unknown[]) => boolean;
    stream.on('error', this.#fail);
    stream.emit = (event: string, ...args: unknown[]) => {
      if (event !== 'data') return emit(event, ...args);
      this.#received += (args[0] as Buffer).length;
      try {
        if (this.#received <= limits.replyBytes) return emit(event, ...args);
        this.#fail(new ProbeError('too_large', `the reply is over ${limits.replyBytes} bytes; check the query`));
      } catch {
        this.#fail(notThisProtocol());
      }
      return true;
    };
  };
}
