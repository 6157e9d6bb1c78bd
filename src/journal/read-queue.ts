/** A disk that takes longer over one small file counts as hung. */
const HUNG_AFTER_SECONDS = 5;

/** Gives up waiting for the disk. The call itself cannot be cancelled. */
export function unlessHung<Result>(call: Promise<Result>, onHung?: () => void): Promise<Result> {
  const { promise, resolve, reject } = Promise.withResolvers<Result>();
  let ticks = 0;
  // Ticks are counted, so that a stall of the daemon itself is not taken for the disk's.
  const timer = setInterval(() => {
    if (++ticks < HUNG_AFTER_SECONDS) return;
    clearInterval(timer);
    onHung?.();
    reject(Object.assign(new Error('the disk does not answer'), { code: 'ETIMEDOUT' }));
  }, 1000);
  call.then(resolve, reject).finally(() => clearInterval(timer));
  return promise;
}

/**
 * Runs one read at a time. A call to a hung disk holds one of Node's four pool threads for good, and name lookups and
 * TLS need those threads too.
 */
export class ReadQueue {
  #last: Promise<unknown> = Promise.resolve();
  #hung?: Promise<never>;

  run<Result>(read: () => Promise<Result>): Promise<Result> {
    // Refusing at once keeps requests from piling up behind the one that hangs.
    if (this.#hung) return this.#hung;
    const call = this.#last.then(read);
    const waited = unlessHung(call, () => {
      this.#hung = waited as Promise<never>;
    });
    const settled = () => {
      this.#hung = undefined;
    };
    this.#last = call.then(settled, settled);
    return waited;
  }
}
