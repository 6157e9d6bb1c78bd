import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { UserError } from '../../core/user-error.ts';
import { readWebConfig, type WebConfig } from './web-config.ts';

const POLL_MS = 1000;

const stamp = (file: string) =>
  stat(file).then(
    ({ ino, size, ctimeMs }) => [ino, size, ctimeMs],
    () => undefined,
  );

/** A file caught half written can be valid YAML, so no protection ends without a restart. */
function checkChange(file: string, before: WebConfig, after: WebConfig): void {
  if (!before.tls !== !after.tls || before.tls?.clientAuth !== after.tls?.clientAuth)
    throw new UserError(`${file}: turning TLS on or off, or changing client_auth_type, needs a restart`);
  if (before.tls?.allowedNames && !after.tls?.allowedNames)
    throw new UserError(`${file}: removing client_allowed_sans needs a restart`);
  if (before.users.size > 0 && after.users.size === 0)
    throw new UserError(`${file}: turning basic auth off needs a restart`);
}

/** The web config as it stands on disk. It is polled, which also sees a Kubernetes volume swap its symbolic link. */
export class LiveConfig {
  /** The last one that could be used. */
  config: WebConfig;
  /** Why the one on disk cannot. */
  fault?: string;
  #stopped = false;
  readonly #file: string;
  readonly #log: Logger;

  constructor(file: string, log: Logger) {
    this.#file = file;
    this.#log = log;
    this.config = readWebConfig(file);
  }

  async follow(onChange: (after: WebConfig, before: WebConfig) => void): Promise<void> {
    let seen: unknown;
    while (!this.#stopped) {
      const stamps = await Promise.all([this.#file, ...(this.config.tls?.files ?? [])].map(stamp));
      // A broken config may name files that we do not know of, so it is always tried again.
      if (this.fault || !isDeepStrictEqual(stamps, seen)) this.#reread(onChange);
      seen = stamps;
      await sleep(POLL_MS, undefined, { ref: false });
    }
  }

  stop(): void {
    this.#stopped = true;
  }

  #reread(onChange: (after: WebConfig, before: WebConfig) => void): void {
    try {
      const config = readWebConfig(this.#file);
      if (!this.fault && isDeepStrictEqual(config, this.config)) return;
      checkChange(this.#file, this.config, config);
      onChange(config, this.config);
      this.config = config;
      this.fault = undefined;
      this.#log.info('web config reloaded');
    } catch (error) {
      const fault = error instanceof UserError ? error.message : `${this.#file}: cannot be applied`;
      if (fault !== this.fault) this.#log.error(`every request is refused until the web config is mended: ${fault}`);
      this.fault = fault;
    }
  }
}
