import type { Duration, Instant } from '../../core/time.ts';
import type { Overlap, Tenure } from '../model.ts';
import { evidence } from './evidence.ts';
import { overlapOf } from './overlap.ts';

export interface Pair {
  tenures: readonly [Tenure, Tenure];
  overlap: Overlap;
}

interface TrackedPair extends Pair {
  /** What has been announced of it, if anything. */
  announced?: Overlap;
}

const MAX_CLOSED_TENURES = 128;
/** With very many claimants the pairs grow as the square, so each tenure is paired with only so many others. */
const MAX_COMPARED = 8;
const MAX_PAIRS = 256;

export const provenEnd = ({ since, length }: Overlap): Instant => since + length.lo;

export const isSplitBrain = ({ proven, fenced }: Overlap): boolean => proven && !fenced;

/** One election's recent tenures, and the overlaps among them as the evidence comes in. */
export class OverlapTracker {
  /** Oldest first. */
  tenures: Tenure[] = [];
  readonly counts = { proven: 0, possible: 0 };
  /** The split brain that reaches furthest toward now. */
  latestProven?: Pair;
  #entries: TrackedPair[] = [];
  #unannounced = new Set<TrackedPair>();
  readonly #paired = new WeakMap<Tenure, Map<Tenure, TrackedPair>>();
  readonly #fenced: boolean;
  readonly #patience: Duration;
  readonly #announce: (overlap: Overlap) => void;

  /** An unproven overlap is announced only after `patience`: the next answers may prove it, or rule it out. */
  constructor(fenced: boolean, patience: Duration, announce: (overlap: Overlap) => void) {
    this.#fenced = fenced;
    this.#patience = patience;
    this.#announce = announce;
  }

  get pairs(): readonly Pair[] {
    return this.#entries;
  }

  /** Takes up an earlier daemon's tenures. Their overlaps were announced and counted then. */
  restore(tenures: readonly Tenure[]): void {
    for (const tenure of tenures) this.#compare(tenure);
    for (const entry of this.#entries) entry.announced = entry.overlap;
  }

  update(changed: readonly Tenure[], now: Instant): void {
    for (const tenure of changed) this.#compare(tenure);
    for (const entry of this.#unannounced) {
      if (!entry.announced && !entry.overlap.proven && now < entry.overlap.since + this.#patience) continue;
      this.#unannounced.delete(entry);
      this.#announceIfChanged(entry);
    }
  }

  /** Announces how far each overlap that is still going on has come. */
  flush(): void {
    for (const { overlap, announced } of this.#entries) if (announced && announced !== overlap) this.#announce(overlap);
  }

  forget(now: Instant): void {
    const horizon = now - evidence.life;
    const isRecent = (tenure: Tenure) => tenure.open || tenure.end.hi > horizon;
    let excess = this.tenures.filter((tenure) => !tenure.open).length - MAX_CLOSED_TENURES;
    const kept = this.tenures.filter((tenure) => tenure.open || (excess-- <= 0 && isRecent(tenure)));
    for (const tenure of kept.length < this.tenures.length ? this.tenures : []) {
      if (!kept.includes(tenure)) for (const other of this.#pairsOf(tenure).keys()) this.#pairsOf(other).delete(tenure);
    }
    this.tenures = kept;
    this.#entries = this.#entries.filter(({ tenures }) => tenures.every(isRecent)).slice(-MAX_PAIRS);
    if (this.latestProven && provenEnd(this.latestProven.overlap) < horizon) this.latestProven = undefined;
  }

  #pairsOf(tenure: Tenure): Map<Tenure, TrackedPair> {
    let paired = this.#paired.get(tenure);
    if (!paired) {
      paired = new Map();
      this.#paired.set(tenure, paired);
      this.tenures.push(tenure);
    }
    return paired;
  }

  #compare(tenure: Tenure): void {
    const paired = this.#pairsOf(tenure);
    let compared = 0;
    // Newest first: a split brain is with a recent tenure, and silent old ones must not crowd it out.
    for (let i = this.tenures.length - 1; i >= 0; i--) {
      const other = this.tenures[i] as Tenure;
      const overlap = overlapOf(other, tenure, this.#fenced);
      let entry = paired.get(other);
      if (entry) entry.overlap = overlap ?? { ...entry.overlap, length: { lo: 0, hi: 0 }, ongoing: false };
      else if (overlap && (compared < MAX_COMPARED || (isSplitBrain(overlap) && !other.open))) {
        entry = { tenures: [other, tenure], overlap };
        paired.set(other, entry);
        this.#pairsOf(other).set(tenure, entry);
        this.#entries.push(entry);
      }
      if (!entry) continue;
      if (isSplitBrain(entry.overlap) && entry.overlap.ongoing) compared++;
      this.#unannounced.add(entry);
      const isLatest = !this.latestProven || provenEnd(entry.overlap) > provenEnd(this.latestProven.overlap);
      if (isSplitBrain(entry.overlap) && isLatest) this.latestProven = entry;
      if (compared >= MAX_COMPARED) return;
    }
  }

  #announceIfChanged(entry: TrackedPair): void {
    const { overlap, announced } = entry;
    if (!announced && overlap.length.hi === 0) return;
    const becameKnown = !announced || overlap.proven !== announced.proven;
    // A lasting overlap is written down again each time that it has doubled.
    const { lo, hi } = overlap.length;
    const grew =
      announced &&
      (overlap.ongoing ? lo > 2 * announced.length.lo + 1 : lo > announced.length.lo || hi > announced.length.hi);
    if (!becameKnown && !grew && overlap.ongoing === announced.ongoing && overlap.stale === announced.stale) return;
    if (becameKnown && !overlap.fenced) this.counts[overlap.proven ? 'proven' : 'possible']++;
    entry.announced = overlap;
    this.#announce(overlap);
  }
}
