import { evidence } from '../model/evidence.js';
import type { Overlap, Tenure } from '../model/leader.js';
import type { Duration, Instant } from '../time/clock.js';
import { overlapOf } from './overlap.js';

export interface Pair {
  tenures: readonly [Tenure, Tenure];
  overlap: Overlap;
}

interface Entry extends Pair {
  /** What has been announced of it, if anything. */
  told?: Overlap;
}

const MAX_CLOSED_TENURES = 128;
/** With very many claimants the pairs grow as the square, so each tenure is paired with only so many others. */
const MAX_RIVALS = 8;
const MAX_PAIRS = 256;

export const provenEnd = ({ since, length }: Overlap): Instant => since + length.lo;

export const isSplitBrain = ({ proven, fenced }: Overlap): boolean => proven && !fenced;

/** One election's recent tenures, and the overlaps among them as the evidence comes in. */
export class Ledger {
  /** Oldest first. */
  tenures: Tenure[] = [];
  readonly counts = { proven: 0, possible: 0 };
  /** The split brain that reaches furthest toward now. */
  latestProven?: Pair;
  #entries: Entry[] = [];
  #untold = new Set<Entry>();
  readonly #rivals = new WeakMap<Tenure, Map<Tenure, Entry>>();

  /** An unproven overlap is announced only after `patience`: the next answers may prove it, or rule it out. */
  constructor(
    private readonly fenced: boolean,
    private readonly patience: Duration,
    private readonly announce: (overlap: Overlap) => void,
  ) {}

  get pairs(): readonly Pair[] {
    return this.#entries;
  }

  /** Takes up an earlier daemon's tenures. Their overlaps were announced and counted then. */
  restore(tenures: readonly Tenure[]): void {
    for (const tenure of tenures) this.#compare(tenure);
    for (const entry of this.#entries) entry.told = entry.overlap;
  }

  update(changed: readonly Tenure[], now: Instant): void {
    for (const tenure of changed) this.#compare(tenure);
    for (const entry of this.#untold) {
      if (!entry.told && !entry.overlap.proven && now < entry.overlap.since + this.patience) continue;
      this.#untold.delete(entry);
      this.#tell(entry);
    }
  }

  /** Announces how far each overlap that is still going on has come. */
  flush(): void {
    for (const { overlap, told } of this.#entries) if (told && told !== overlap) this.announce(overlap);
  }

  forget(now: Instant): void {
    const horizon = now - evidence.life;
    const isRecent = (tenure: Tenure) => tenure.open || tenure.end.hi > horizon;
    let excess = this.tenures.filter((tenure) => !tenure.open).length - MAX_CLOSED_TENURES;
    const kept = this.tenures.filter((tenure) => tenure.open || (excess-- <= 0 && isRecent(tenure)));
    for (const tenure of kept.length < this.tenures.length ? this.tenures : []) {
      if (!kept.includes(tenure))
        for (const rival of this.#rivalsOf(tenure).keys()) this.#rivalsOf(rival).delete(tenure);
    }
    this.tenures = kept;
    this.#entries = this.#entries.filter(({ tenures }) => tenures.every(isRecent)).slice(-MAX_PAIRS);
    if (this.latestProven && provenEnd(this.latestProven.overlap) < horizon) this.latestProven = undefined;
  }

  #rivalsOf(tenure: Tenure): Map<Tenure, Entry> {
    let rivals = this.#rivals.get(tenure);
    if (!rivals) {
      rivals = new Map();
      this.#rivals.set(tenure, rivals);
      this.tenures.push(tenure);
    }
    return rivals;
  }

  #compare(tenure: Tenure): void {
    const rivals = this.#rivalsOf(tenure);
    let compared = 0;
    // Newest first: a split brain is with a recent tenure, and silent old ones must not crowd it out.
    for (let i = this.tenures.length - 1; i >= 0; i--) {
      const other = this.tenures[i] as Tenure;
      const overlap = overlapOf(other, tenure, this.fenced);
      let entry = rivals.get(other);
      if (entry) entry.overlap = overlap ?? { ...entry.overlap, length: { lo: 0, hi: 0 }, ongoing: false };
      else if (overlap && (compared < MAX_RIVALS || (isSplitBrain(overlap) && !other.open))) {
        entry = { tenures: [other, tenure], overlap };
        rivals.set(other, entry);
        this.#rivalsOf(other).set(tenure, entry);
        this.#entries.push(entry);
      }
      if (!entry) continue;
      if (isSplitBrain(entry.overlap) && entry.overlap.ongoing) compared++;
      this.#untold.add(entry);
      const isLatest = !this.latestProven || provenEnd(entry.overlap) > provenEnd(this.latestProven.overlap);
      if (isSplitBrain(entry.overlap) && isLatest) this.latestProven = entry;
      if (compared >= MAX_RIVALS) return;
    }
  }

  #tell(entry: Entry): void {
    const { overlap, told } = entry;
    if (!told && overlap.length.hi === 0) return;
    const becameKnown = !told || overlap.proven !== told.proven;
    // A lasting overlap is written down again each time that it has doubled.
    const { lo, hi } = overlap.length;
    const grew = told && (overlap.ongoing ? lo > 2 * told.length.lo + 1 : lo > told.length.lo || hi > told.length.hi);
    if (!becameKnown && !grew && overlap.ongoing === told.ongoing && overlap.stale === told.stale) return;
    if (becameKnown && !overlap.fenced) this.counts[overlap.proven ? 'proven' : 'possible']++;
    entry.told = overlap;
    this.announce(overlap);
  }
}
