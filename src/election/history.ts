import type { Instant } from '../core/time.ts';
import type { JournalRecord } from '../journal/model.ts';
import type { Remembered } from './trackers/election.ts';
import { evidence } from './trackers/evidence.ts';

/** Tenures that wait for their election to start: those of an earlier daemon, and of an election that a reload stopped. */
export class TenureHistory {
  readonly #waiting = new Map<string, Remembered[]>();

  constructor(records: readonly JournalRecord[]) {
    const latest = new Map(
      records.flatMap(({ event }) =>
        event.type === 'tenure' ? [[`${event.tenure.serial} ${event.tenure.member}\n${event.election}`, event]] : [],
      ),
    );
    for (const event of latest.values()) this.#waiting.getOrInsert(event.election, []).push(event);
  }

  leave(election: string, remembered: Remembered[]): void {
    this.#waiting.set(election, remembered);
  }

  /** The election's recent tenures, oldest first. They are handed out once. */
  take(election: string, now: Instant): Remembered[] {
    const remembered = this.#waiting.get(election) ?? [];
    this.#waiting.delete(election);
    return remembered
      .filter(({ tenure }) => tenure.end.hi > now - evidence.life)
      .sort((a, b) => a.tenure.start.hi - b.tenure.start.hi)
      .map(({ host, slot, tenure }) => ({ host, slot, tenure: { ...tenure } }));
  }
}
