import { once } from 'node:events';
import { extname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

/** Holds a flood to a quarter of a core. Under a CPU quota a busy thread would get the probes throttled too. */
const REST_PER_WORK = 3;
const IDLE_MS = 30_000;

/** Compares one password at a time, off the thread that times the probes. The thread ends when it is idle. */
export class BcryptThread {
  #worker?: Worker;
  #idle?: NodeJS.Timeout;
  #turn: Promise<unknown> = Promise.resolve();

  /** With no hash, it does the work of checking against the decoy and says no. */
  matches(password: string, hash: string | undefined, decoy: string): Promise<boolean> {
    const check = this.#turn.then(async () => {
      const started = performance.now();
      const right = (await this.#compare(password, hash ?? decoy)) && hash !== undefined;
      return { right, restMs: right ? 0 : (performance.now() - started) * REST_PER_WORK };
    });
    this.#turn = check.then(
      ({ restMs }) => sleep(restMs, undefined, { ref: false }),
      () => this.#end(),
    );
    return check.then(({ right }) => right);
  }

  async #compare(password: string, hash: string): Promise<boolean> {
    clearTimeout(this.#idle);
    this.#worker ??= new Worker(new URL(`./bcrypt-worker${extname(import.meta.url)}`, import.meta.url));
    this.#worker.postMessage([password, hash]);
    const [right] = await once(this.#worker, 'message');
    this.#idle = setTimeout(() => this.#end(), IDLE_MS).unref();
    return right === true;
  }

  #end(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }
}
