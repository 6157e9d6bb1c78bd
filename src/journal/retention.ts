import { middle } from '../core/bracket.ts';
import type { Duration } from '../core/time.ts';
import type { Entry } from './format.ts';
import type { Event, StoredRecord } from './model.ts';

/** The grave events, each with how many records on either side of it are kept with it. */
const NEIGHBOURS: Partial<Record<Event['type'], number>> = {
  overlap: 100,
  step: 50,
  leap: 50,
  suspend: 50,
  freeze: 50,
  slew: 50,
  member_step: 50,
  store_step: 10,
  violation: 10,
  prediction: 10,
  resurrection: 10,
  missed_deletion: 10,
};

export const MOST_NEIGHBOURS = Math.max(...Object.values(NEIGHBOURS));

/** A fault that goes on must not push out all others, so only the first few of each hour are kept. */
const REPEATS_WITHIN: Duration = 3600;
const REPEATS = { overlaps: 20, others: 3 };

/** A quick test of a file's text or a record's. JSON escapes the quotes in a name, so no name can match. */
export const GRAVE_TEXT = new RegExp(`"type":"(?:${Object.keys(NEIGHBOURS).join('|')})"`);
export const OVERLAP_TEXT = /"type":"overlap"/;

/** On a hub, the agent's own event. */
const eventOf = ({ event }: StoredRecord): Event => (event.type === 'relayed' ? event.record.event : event);

const agentOf = ({ event }: StoredRecord) => ('agent' in event ? JSON.stringify([event.agent, event.cluster]) : '');

const isGrave = (record: StoredRecord) => Object.hasOwn(NEIGHBOURS, eventOf(record).type);

function subjectOf(record: StoredRecord): string {
  const event: Partial<Record<'type' | 'election' | 'cluster' | 'store' | 'member' | 'direction', unknown>> =
    eventOf(record);
  const { type, election, cluster, store, member, direction } = event;
  return JSON.stringify([agentOf(record), type, election, cluster, store, member, direction]);
}

function sizeOf(event: Event): Duration {
  if (event.type === 'overlap') return event.overlap.length.lo;
  return Math.abs('skew' in event ? middle(event.skew) : 'size' in event ? event.size : 0);
}

/** The entries that pass, and the exchanges on either side of each relayed one, without which it cannot be dated. */
function select(entries: readonly Entry[], choose: (records: StoredRecord[]) => StoredRecord[]): Entry[] {
  const records = entries.map(({ json }) => JSON.parse(json) as StoredRecord);
  const chosen = new Set(choose(records).map(({ seq }) => seq));
  for (const inOrder of [records, records.toReversed()]) {
    const undated = new Set<string>();
    for (const record of inOrder) {
      if (record.event.type === 'relayed' && chosen.has(record.seq)) undated.add(agentOf(record));
      else if (record.event.type === 'exchange' && undated.delete(agentOf(record))) chosen.add(record.seq);
    }
  }
  return entries.filter(({ seq }) => chosen.has(seq));
}

/** A prediction holds until the member's next one, so the last must stay, however many came in its hour. */
function standingPredictions(records: readonly StoredRecord[]): Iterable<StoredRecord> {
  const lastOfMember = new Map<string, StoredRecord>();
  for (const record of records) {
    const event = eventOf(record);
    if (event.type === 'prediction')
      lastOfMember.set(JSON.stringify([agentOf(record), event.store, event.member]), record);
  }
  return lastOfMember.values();
}

export const graveEntries = (entries: readonly Entry[]): Entry[] =>
  select(entries, (records) => records.filter(isGrave));

/** Chooses what stays of a journal's oldest file. It is shown the files in turn, oldest first. */
export class Retention {
  readonly #repeats = new Map<string, { since: number; count: number; largest: Duration; ids: Set<string> }>();
  /** The stretches of record numbers around the grave records that stay. */
  #stretches: { from: number; to: number }[] = [];
  #seenUntil = 0;

  /** `following` are the first records of the next file. One of them may be grave, and need its neighbours. */
  choose(entries: readonly Entry[], following: readonly Entry[]): Entry[] {
    const [first, last] = [entries[0]?.seq ?? 0, entries.at(-1)?.seq ?? 0];
    this.#stretches = this.#stretches.filter(({ to }) => to >= first);
    const staying = select([...entries, ...following], (records) => {
      for (const record of records) if (record.seq > this.#seenUntil) this.#see(record);
      const near = records.filter(({ seq }) => this.#isNear(seq));
      return [...near, ...standingPredictions(records.filter(({ seq }) => seq <= last))];
    });
    // On a full disk the same file is shown again and again, and that must add nothing.
    for (const { seq } of staying) if (seq > last && !this.#isNear(seq)) this.#stretches.push({ from: seq, to: seq });
    return staying.filter(({ seq }) => seq <= last);
  }

  #isNear(seq: number): boolean {
    return this.#stretches.some(({ from, to }) => from <= seq && seq <= to);
  }

  #see(record: StoredRecord): void {
    const { seq } = record;
    const { type } = eventOf(record);
    this.#seenUntil = seq;
    // These two tell a report who was watched, and by which release.
    const neighbours = type === 'member' || type === 'start' ? 0 : isGrave(record) ? NEIGHBOURS[type] : undefined;
    if (neighbours !== undefined && this.#isNews(record))
      this.#stretches.push({ from: seq - neighbours, to: seq + neighbours });
  }

  #isNews(record: StoredRecord): boolean {
    const { wall } = record;
    const event = eventOf(record);
    const subject = subjectOf(record);
    const isOver = ({ since }: { since: number }) => Math.abs(wall - since) >= REPEATS_WITHIN;
    // The map is in the order of insertion, so those whose hour is over come first.
    for (const [key, hour] of this.#repeats) {
      if (!isOver(hour)) break;
      this.#repeats.delete(key);
    }
    const hour = this.#repeats.getOrInsertComputed(subject, () => ({
      since: wall,
      count: 0,
      largest: 0,
      ids: new Set(),
    }));
    const size = sizeOf(event);
    const id = event.type === 'overlap' ? event.overlap.id : undefined;
    // A later account of an overlap replaces the one that was kept.
    if (id !== undefined && hour.ids.has(id)) return true;
    const allowed = event.type === 'overlap' ? REPEATS.overlaps : event.type === 'member' ? 1 : REPEATS.others;
    if (hour.count >= allowed && size <= 2 * hour.largest) return false;
    hour.count++;
    hour.largest = Math.max(hour.largest, size);
    if (id !== undefined) hour.ids.add(id);
    return true;
  }
}
