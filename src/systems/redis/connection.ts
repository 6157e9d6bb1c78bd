import { readLogin, type Target } from '../access.js';
import { asProbeError } from '../failure.js';
import { openSession, type Session } from './session.js';

export const SCHEMES = ['redis', 'rediss'];

/** A line to one Redis, Valkey or Sentinel server. `greet` runs once on each socket, after the login. */
export class RedisConnection<Greeting> {
  #current?: { life: AbortController; ready: Promise<Session & { greeting: Greeting }> };

  constructor(
    private readonly target: Target,
    private readonly greet: (session: Session) => Promise<Greeting>,
  ) {}

  session(): Promise<Session & { greeting: Greeting }> {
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
    const { username, password } = readLogin(this.target);
    const database = new URL(this.target.url).pathname.slice(1);
    const session = await openSession(this.target, life);
    if (username || password) await session.send('AUTH', ...(username ? [username] : []), password ?? '');
    if (Number(database) !== 0) await session.send('SELECT', database);
    return { ...session, greeting: await this.greet(session) };
  }
}
