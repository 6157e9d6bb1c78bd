import type { Duration } from '../core/time.ts';
import { borrow, type Pool, timeLimit } from './postgres.ts';

/** One statement. It goes in one message with its time limit, which leaves no room for parameters. */
type Statement = (quote: (text: string) => string) => string;

const linesByPool = new WeakMap<Pool, number>();

/** One connection, kept out of the pool so that a heartbeat never queues behind the application's work. */
export class LeaseConnection {
  #loan?: ReturnType<typeof borrow>;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #pool: Pool;
  readonly #timeout: Duration;

  constructor(pool: Pool, timeout: Duration) {
    this.#pool = pool;
    this.#timeout = timeout;
    const lines = (linesByPool.get(pool) ?? 0) + 1;
    if (lines >= (pool.options?.max ?? Number.POSITIVE_INFINITY)) {
      throw new RangeError(`each lease keeps one connection, so the pool's max must be at least ${lines + 1}`);
    }
    linesByPool.set(pool, lines);
  }

  /** Runs after the queries before it, and gives the `token` of its first row. */
  query(statement: Statement): Promise<number | undefined> {
    const result = this.#queue.then(() => this.#send(statement));
    this.#queue = result.catch(() => {});
    return result;
  }

  async close(): Promise<void> {
    await this.#queue;
    this.#drop(false);
    linesByPool.set(this.#pool, (linesByPool.get(this.#pool) ?? 1) - 1);
  }

  async #send(statement: Statement): Promise<number | undefined> {
    // A slow connect is waited for again by the next query: asking anew each time would drain the pool.
    this.#loan ??= borrow(this.#pool).catch((error) => {
      this.#loan = undefined;
      throw error;
    });
    const { client } = await this.#inTime(this.#loan);
    try {
      // A backend that waits for a lock outlives its connection, so with no limit each retry would leave one behind.
      const text = `${timeLimit('statement_timeout', this.#timeout)}; ${statement((value) => client.escapeLiteral(value))}`;
      const [row] = [await this.#inTime(client.query(text))].flat().at(-1)?.rows ?? [];
      return row && Number(row.token);
    } catch (error) {
      this.#drop(true);
      throw error;
    }
  }

  #drop(broken: boolean): void {
    this.#loan?.then(({ giveBack }) => giveBack({ broken })).catch(() => {});
    this.#loan = undefined;
  }

  #inTime<T>(answer: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const fail = () => reject(new Error(`PostgreSQL did not answer within ${this.#timeout} s`));
      // After a pause the answer may already wait in the socket: let the event loop read it first.
      const timer = setTimeout(() => setImmediate(fail), this.#timeout * 1000);
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
