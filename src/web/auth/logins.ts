import { createHmac, randomBytes } from 'node:crypto';
import { BcryptThread } from './bcrypt-thread.ts';

const MAX_WAITING = 16;
/** So that one client's flood leaves room for the others. */
const MAX_WAITING_PER_ADDRESS = 4;

/** Checks basic auth. A login that has worked is remembered, so scrapes neither pay for bcrypt nor wait behind a flood. */
export class Logins {
  readonly #bcrypt = new BcryptThread();
  readonly #salt = randomBytes(32);
  /** One fingerprint for each user. Wrong passwords never enter, so they cannot push a right one out. */
  readonly #known = new Map<string, string>();
  readonly #waiting = new Map<string, { address?: string; right: Promise<boolean> }>();

  /** `users` maps names to bcrypt hashes. */
  async check(users: ReadonlyMap<string, string>, authorization = '', address?: string): Promise<boolean | 'busy'> {
    const [, encoded = ''] = /^Basic +(\S+)$/i.exec(authorization) ?? [];
    const [, user, password] = /^([^:]*):(.*)$/s.exec(Buffer.from(encoded, 'base64').toString()) ?? [];
    if (user === undefined || password === undefined) return false;

    const hash = users.get(user);
    // JSON keeps the three apart, and the hash makes a changed password end the old login.
    const fingerprint = createHmac('sha256', this.#salt)
      .update(JSON.stringify([user, hash, password]))
      .digest('base64');
    if (this.#known.get(user) === fingerprint) return true;

    const same = this.#waiting.get(fingerprint);
    if (same) return same.right;
    const fromAddress = [...this.#waiting.values()].filter((check) => check.address === address).length;
    if (this.#waiting.size >= MAX_WAITING || fromAddress >= MAX_WAITING_PER_ADDRESS) return 'busy';

    // An unknown name costs as much as a known one, so timing does not tell which exist.
    const [decoy = ''] = users.values();
    const right = this.#bcrypt.matches(password, hash, decoy).finally(() => this.#waiting.delete(fingerprint));
    this.#waiting.set(fingerprint, { address, right });
    if (await right) this.#known.set(user, fingerprint);
    return right;
  }
}
