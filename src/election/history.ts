import type { Duration, Instant } from '../core/time.ts';
import type { JournalRecord } from '../journal/model.ts';
import type { Remembered } from './trackers/election.ts';

/** A tenure that was last seen longer ago than this is not taken up again. */
const REMEMBERED_FOR: Duration = 86_400;

const isRecent = ({ tenure }: Remembered, now: Instant) => tenure.end.hi > now - REMEMBERED_FOR;

/** Tenures that wait for their election to start: those of an earlier daemon, and of an election that a reload stopped. */
export class TenureHistory {
  readonly #waiting = new Map<string, Map<string, Remembered>>();

  constructor(records: readonly JournalRecord[]) {
    for (const { event } of records) if (event.type === 'tenure') this.leave(event.election, [event]);
  }

  leave(election: string, remembered: Remembered[]): void {
    if (remembered.length === 0) return;
    const newest = this.#waiting.getOrInsertComputed(election, () => new Map());
    for (const each of remembered) {
      const { member, serial } = each.tenure;
      if (serial >= (newest.get(member)?.tenure.serial ?? 0)) newest.set(member, each);
    }
  }

  /** A found lock that was deleted may never start again. The elections wait in the order in which they left. */
  forgetOld(now: Instant): void {
    for (const [election, newest] of this.#waiting) {
      if (newest.values().some((each) => isRecent(each, now))) return;
      this.#waiting.delete(election);
    }
  }

  /** Each member's newest tenure. They are handed out once. */
  take(election: string, now: Instant): Remembered[] {
    const remembered = [...(this.#waiting.get(election)?.values() ?? [])];
    this.#waiting.delete(election);
    return remembered
      .filter((each) => isRecent(each, now))
      .map(({ host, tenure }) => ({ host, tenure: { ...tenure } }));
  }
}
