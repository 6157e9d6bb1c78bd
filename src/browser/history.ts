import { EXCHANGES_CONSIDERED, jumped } from '../core/placement.ts';
import { agentKey, anchorOf } from '../fleet/journal-reader.ts';
import type { StoredRecord } from '../journal/model.ts';
import { type Ask, askBackward, askEvents } from '../report/sources/daemon-api.ts';

const FIRST_BATCH = 5000;
/** The grave records are read as far back as this many. */
const MAX_GRAVE = 20_000;
/** A page that is left open starts afresh once it has taken in this many new records. */
const MAX_FOLLOWED = 100_000;

const anchorIn = (record?: StoredRecord) =>
  record?.event.type === 'exchange' ? anchorOf(record.event.exchange) : undefined;

/** For an exchange that tells nothing new and shows no freeze: the boots of the hub and of the agent. */
function routineIn(record: StoredRecord, previous?: StoredRecord): string | undefined {
  const { event, epoch, dropped } = record;
  if (event.type !== 'exchange' || event.missed || dropped) return undefined;
  const before = anchorIn(previous);
  return before && jumped(before, anchorOf(event.exchange)) ? undefined : epoch + event.exchange.epoch;
}

/** Most of a large hub's journal is exchanges far from any event, which only show that an agent was still there. */
function withoutRoutineExchanges(records: readonly StoredRecord[]): StoredRecord[] {
  const byAgent = Map.groupBy(records, ({ event }) => 'agent' in event && agentKey(event.agent, event.cluster));
  const needless = byAgent.values().flatMap((ofAgent) => {
    const boots = ofAgent.map((record, index) => routineIn(record, ofAgent[index - 1]));
    return ofAgent.filter((_, index) => {
      const around = boots.slice(Math.max(0, index - EXCHANGES_CONSIDERED), index + EXCHANGES_CONSIDERED + 1);
      return around.length > 2 * EXCHANGES_CONSIDERED && around.every((each) => each && each === boots[index]);
    });
  });
  const dropped = new Set(needless);
  // A reader takes a jump in the numbers for a blind spot, so dropping a record must leave none.
  let before = 0;
  return records.flatMap((record) => {
    if (!dropped.has(record)) return { ...record, seq: record.seq - before };
    before++;
    return [];
  });
}

/** As much of the daemon's journal as the page has needed so far, and the grave records of all the rest. */
export class History {
  hasOlder = false;
  /** Even the grave records reach further back than was read. */
  hasOlderGrave = false;
  /** The records that wait for a disk that takes no writes. */
  unsaved: StoredRecord[] = [];
  /** Every record from some point on, oldest first. */
  #newest: StoredRecord[] = [];
  #grave: StoredRecord[] = [];
  #followed = 0;
  #wantsOlder = false;
  /** What `records` gives, as far as this many of `#newest`. */
  #thinned?: { records: StoredRecord[]; of: number };
  readonly #ask: Ask;

  constructor(ask: Ask) {
    this.#ask = ask;
  }

  /** From this record on, none is missing. */
  get first(): StoredRecord | undefined {
    return this.#newest[0];
  }

  get records(): StoredRecord[] {
    this.#thinned ??= { records: withoutRoutineExchanges(this.#newest), of: this.#newest.length };
    const { records, of } = this.#thinned;
    const since = this.#newest.slice(of).concat(this.unsaved);
    return this.#grave
      .filter(({ seq }) => seq < (this.first?.seq ?? 0))
      .concat(
        records,
        since.map((record) => ({ ...record, seq: record.seq - of + records.length })),
      );
  }

  /** The next reading doubles what is held. */
  wantOlder(): void {
    this.#wantsOlder = true;
  }

  async read(): Promise<void> {
    if (!(await this.#catchUp())) return this.#begin();
    if (!this.#wantsOlder || !this.hasOlder) return;
    const older = await askBackward(this.#ask, (_, total) => total >= this.#newest.length, { before: this.first?.seq });
    this.#take(older.records.concat(this.#newest), older.more);
  }

  /** Reads what is new, which on a busy hub can be many pages. Returns false if the reading must start afresh. */
  async #catchUp(): Promise<boolean> {
    for (let last = this.#newest.at(-1); last && this.#followed <= MAX_FOLLOWED; last = this.#newest.at(-1)) {
      // Asking again for the last record shows whether this is still the same journal.
      const { records, more, unsaved = [] } = await askEvents(this.#ask, { after: last.seq - 1 });
      if (records[0]?.uptime !== last.uptime) return false;
      this.#followed += records.length;
      this.#newest = this.#newest.concat(records.slice(1));
      this.unsaved = unsaved;
      if (!more) return true;
    }
    return false;
  }

  async #begin(): Promise<void> {
    const { records, more, unsaved = [] } = await askBackward(this.#ask, (_, total) => total >= FIRST_BATCH);
    const position = { before: records[0]?.seq, grave: true };
    const grave = more ? await askBackward(this.#ask, (_, total) => total >= MAX_GRAVE, position) : undefined;
    this.#grave = grave?.records ?? [];
    this.hasOlderGrave = grave?.more ?? false;
    this.unsaved = unsaved;
    this.#followed = 0;
    this.#take(records, more);
  }

  #take(records: StoredRecord[], hasOlder: boolean): void {
    this.#newest = records;
    this.hasOlder = hasOlder;
    this.#wantsOlder = false;
    this.#thinned = undefined;
  }
}
