import { ProbeError } from '../core/probe.ts';
import { type Clock, type Timed, timed } from '../core/time.ts';
import type { TtlSource } from '../systems/ttl-kind.ts';

const dropped = () => new ProbeError('reset', 'the connection was dropped for a probe that hung; check the server');

/**
 * Shares one connection among a member's probes, one call at a time. Behind a proxy a second connection could reach
 * another server, and then the role, the clock and the canary would not be of one member.
 */
export class SharedConnection {
  #queue: Promise<unknown> = Promise.resolve();
  #generation = 0;
  readonly source: TtlSource;
  readonly #clock: Clock;
  readonly #identify: (identity: string | undefined) => void;

  constructor(source: TtlSource, clock: Clock, identify: (identity: string | undefined) => void) {
    this.source = source;
    this.#clock = clock;
    this.#identify = identify;
  }

  /** The wait for the turn is not part of the timing. */
  call<T>(ask: (source: TtlSource) => Promise<T>): Promise<Timed<T>> {
    const generation = this.#generation;
    const answer = this.#queue.then(async () => {
      if (generation !== this.#generation) throw dropped();
      const result = await timed(this.#clock, () => ask(this.source));
      if (generation !== this.#generation) throw dropped();
      this.#identify(this.source.identity);
      return result;
    });
    this.#queue = answer.catch(() => {});
    return answer;
  }

  close(): void {
    this.#generation++;
    this.#queue = Promise.resolve();
    this.source.close();
  }
}
