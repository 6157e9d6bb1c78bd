import type { Bracket } from '../../core/bracket.ts';
import type { Duration, Timed } from '../../core/time.ts';
import type { Holding } from '../model.ts';

/** Longer than a slow claim takes, together with any store's lag. */
const MEMORY: Duration = 60;

/** A run of reads that all gave the same answer. */
interface Run {
  first: Timed<Holding>;
  last: Timed<Holding>;
}

export const sameHolders = (a: Holding, b: Holding): boolean =>
  a.holders.length === b.holders.length && a.holders.every((holder) => b.holders.includes(holder));

/** The store's recent answers, with no failure between them. */
export class StoreRecord {
  #runs: Run[] = [];
  readonly #maxGap: Duration;

  /** Two reads further apart than `maxGap` are no witness that the holder stayed the same between them. */
  constructor(maxGap: Duration) {
    this.#maxGap = maxGap;
  }

  get latest(): Timed<Holding> | undefined {
    return this.#runs.at(-1)?.last;
  }

  observe(read: Timed<Holding>): void {
    const run = this.#runs.at(-1);
    const { term } = read.value;
    const unbroken = run && (term !== undefined || read.sent - run.last.received <= this.#maxGap);
    if (unbroken && sameHolders(run.last.value, read.value) && run.last.value.term === term) run.last = read;
    else
      this.#runs = [
        ...this.#runs.filter(({ last }) => last.received > read.sent - MEMORY),
        { first: read, last: read },
      ];
  }

  miss(): void {
    this.#runs = [];
  }

  /** Whether the store named others from before the moment until after it. Undefined until it has been asked after it. */
  namedAnother(moment: Bracket, isOwn: (holder: string) => boolean): boolean | undefined {
    const run = this.#runs.find(({ last }) => last.sent >= moment.hi);
    if (!run) return undefined;
    const { holders } = run.first.value;
    return run.first.received <= moment.lo && holders.length > 0 && !holders.some(isOwn);
  }
}
