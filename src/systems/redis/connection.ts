import { asProbeError } from '../../core/failure.ts';
import { readLogin, type Target } from '../access.ts';
import { openSession, type RedisSession } from './session.ts';

export const SCHEMES = ['redis', 'rediss'];

/** A line to one Redis, Valkey or Sentinel server. `greet` runs once on each socket, after the login. */
export class RedisConnection<Greeting> {
  #current?: { life: AbortController; ready: Promise<RedisSession & { greeting: Greeting }> };
  readonly #target: Target;
  readonly #greet: (session: RedisSession) => Promise<Greeting>;

  constructor(target: Target, greet: (session: RedisSession) => Promise<Greeting>) {
    this.#target = target;
    this.#greet = greet;
  }

  session(): Promise<RedisSession & { greeting: Greeting }> {
    if (!this.#current || this.#current.life.signal.aborted) {
      const life = new AbortController();
      this.#current = { life, ready: this.#open(life) };
      this.#current.ready.catch(() => life.abort());
    }
    return this.#current.ready;
  }

  close(): void {
    this.#current?.life.abort(asProbeError({ code: 'ETIMEDOUT' }));
  }

  async #open(life: AbortController) {
    const { username, password } = readLogin(this.#target);
    const database = new URL(this.#target.url).pathname.slice(1);
    const session = await openSession(this.#target, life);
    if (username || password) await session.send('AUTH', ...(username ? [username] : []), password ?? '');
    if (Number(database) !== 0) await session.send('SELECT', database);
    return { ...session, greeting: await this.#greet(session) };
  }
}
