import type { Remembered } from '../../leader/election.js';
import type { JournalRecord } from '../../model/events.js';
import { evidence } from '../../model/evidence.js';
import type { Instant } from '../../time/clock.js';

const unclaimed = new WeakMap<readonly JournalRecord[], Map<string, Map<string, Remembered>>>();

function index(history: readonly JournalRecord[]) {
  const elections = new Map<string, Map<string, Remembered>>();
  for (const { event } of history) {
    if (event.type !== 'tenure') continue;
    const tenures = elections.get(event.election) ?? new Map<string, Remembered>();
    elections.set(event.election, tenures.set(`${event.tenure.serial} ${event.tenure.member}`, event));
  }
  return elections;
}

/** Keeps a stopped election's tenures for the one that a reload may put in its place. */
export function leaveHistory(history: readonly JournalRecord[], election: string, remembered: Remembered[]): void {
  unclaimed.get(history)?.set(election, new Map(remembered.map((record, index) => [String(index), record])));
}

/** The recent tenures that earlier daemons wrote down for an election, oldest first. They are handed out once. */
export function takeHistory(history: readonly JournalRecord[], election: string, now: Instant): Remembered[] {
  const elections = unclaimed.get(history) ?? index(history);
  unclaimed.set(history, elections);
  const remembered = [...(elections.get(election)?.values() ?? [])];
  elections.delete(election);
  return remembered
    .filter(({ tenure }) => tenure.end.hi > now - evidence.life)
    .sort((a, b) => a.tenure.start.hi - b.tenure.start.hi)
    .map(({ host, slot, tenure }) => ({ host, slot, tenure: { ...tenure } }));
}
