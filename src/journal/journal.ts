import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { ClockStatus } from '../clock/model.ts';
import { NO_LABELS, type Samples } from '../core/metric.ts';
import type { Clock, Duration, Instant } from '../core/time.ts';
import { UserError } from '../core/user-error.ts';
import { FlapFilter } from './flap-filter.ts';
import { type Entry, numbered } from './format.ts';
import { journalMetrics } from './metrics.ts';
import type { Event, JournalRecord, StoredRecord } from './model.ts';
import { unlessHung } from './read-queue.ts';
import { graveEntries } from './retention.ts';
import { type Page, pageOf, type Query } from './segments.ts';
import { DEFAULT_SIZE, parseSize } from './settings.ts';
import { SegmentStore } from './store.ts';

export interface JournalOptions {
  /** With none, events are kept in memory only. */
  folder?: string;
  host: string;
  clock: Clock;
  log: Logger;
  maxBytes?: number;
}

/** What may wait in memory for the disk. */
const MAX_WAITING_CHARACTERS = 4 * 1024 * 1024;
const HISTORY_RECORDS = 4000;
const RETRY: Duration = 2;
/** A write that takes longer counts as failed. */
const HUNG: Duration = 10;

/** These come in storms, and none is placed by this host's time sources. */
const UNSTAMPED = new Set<Event['type']>(['blind', 'member', 'relayed', 'exchange']);

export class Journal {
  /** The newest records that earlier daemons wrote in this epoch, oldest first. */
  history: readonly JournalRecord[] = [];
  /** Those of the newest records that this host wrote before that. */
  earlierBoots: readonly JournalRecord[] = [];
  /** The id of the last daemon that wrote here, in whatever boot. */
  lastJudge?: string;
  /** The verdict on this host's clock. Each record carries it, so that hosts can be aligned from their files alone. */
  clockStatus?: () => ClockStatus;
  readonly #store?: SegmentStore;
  readonly #flaps = new FlapFilter();
  /** Records without their numbers, oldest first. */
  #waiting: string[] = [];
  #waitingCharacters = 0;
  /** How many at the head of `#waiting` the write in flight may hold. */
  #inFlight = 0;
  #evicted = 0;
  /** Absent once the folder has been opened, or has refused. */
  #opening?: Promise<void>;
  #writing?: Promise<void>;
  #writingSince?: Instant;
  #retry?: NodeJS.Timeout;
  #failed = false;
  #closed = false;
  #events = 0;
  #dropped = 0;
  #droppedOnRecord = 0;
  readonly #options: JournalOptions;

  private constructor(options: JournalOptions) {
    this.#options = options;
    const { folder, maxBytes = parseSize(DEFAULT_SIZE) } = options;
    this.#store = folder === undefined ? undefined : new SegmentStore(folder, maxBytes);
  }

  /** Throws only if another daemon has the folder. A disk that fails or hangs is tried again until it works. */
  static async open(options: JournalOptions): Promise<Journal> {
    const journal = new Journal(options);
    const opening = journal.#store?.open() ?? Promise.resolve();
    const opened = () => {
      journal.#opening = undefined;
    };
    journal.#opening = opening.then(opened, opened);
    try {
      await unlessHung(opening);
    } catch (error) {
      if (error instanceof UserError) throw error;
      journal.#fail(error);
      if (journal.#opening !== undefined) return journal;
    }
    const page = await journal.read({ limit: HISTORY_RECORDS }).catch(() => undefined);
    const records = page?.entries.map(({ json }) => JSON.parse(json) as JournalRecord) ?? [];
    journal.history = records.filter(({ epoch }) => epoch === options.clock.epoch);
    journal.earlierBoots = records.filter(({ epoch, host }) => epoch !== options.clock.epoch && host === options.host);
    // A folder that was copied to another host must not give two daemons one id.
    for (const { host, event } of records)
      if (host === options.host && 'judge' in event) journal.lastJudge = event.judge;
    return journal;
  }

  /** Never throws and never waits for the disk. The event is copied at once. Returns the record, unless it was left out. */
  append(event: Event): Omit<StoredRecord, 'seq'> | undefined {
    if (this.#closed) return undefined;
    this.#events++;
    if (event.type === 'blind' && !this.#flaps.admits(event)) {
      this.#dropped++;
      return undefined;
    }
    if (this.#waitingCharacters > MAX_WAITING_CHARACTERS) this.#evict();
    const { host, clock } = this.#options;
    const dropped = this.#dropped - this.#droppedOnRecord || undefined;
    this.#droppedOnRecord = this.#dropped;
    const { offset, errorBound } = (!UNSTAMPED.has(event.type) && this.clockStatus?.()) || {};
    const stamp = { host, epoch: clock.epoch, uptime: clock.now(), wall: clock.wall() };
    const record = { ...stamp, offset, errorBound, dropped, event };
    const fields = JSON.stringify(record);
    this.#waiting.push(fields);
    this.#waitingCharacters += fields.length;
    if (!this.#retry) this.#flush();
    return record;
  }

  /** With a folder, only what is safely on disk. Throws within seconds if the disk hangs. */
  async read(query: Query): Promise<Page> {
    if (this.#opening) await unlessHung(this.#opening);
    if (this.#store) return this.#store.read(query);
    const entries = this.#numberWaiting(this.#evicted);
    return pageOf(query.grave ? graveEntries(entries) : entries, query);
  }

  /** What waits for a disk that takes no writes. The numbers are provisional. */
  unsaved(): Entry[] {
    return this.#store && !this.#writable() ? this.#numberWaiting(this.#store.lastSeq) : [];
  }

  collect(samples: Samples): void {
    samples.add(journalMetrics.writable, NO_LABELS, this.#store && this.#writable());
    samples.add(journalMetrics.bytes, NO_LABELS, this.#store?.bytes);
    samples.add(journalMetrics.events, NO_LABELS, this.#events);
    samples.add(journalMetrics.dropped, NO_LABELS, this.#dropped);
  }

  /** Resolves when all that was appended is on disk, or the disk has refused it. */
  async flush(): Promise<void> {
    this.#flush();
    await this.#writing;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.flush();
    await this.#store?.close();
  }

  #writable(): boolean {
    return !this.#failed && this.#options.clock.now() - (this.#writingSince ?? Infinity) < HUNG;
  }

  #numberWaiting(after: number): Entry[] {
    return this.#waiting.map((fields, index) => numbered(after + 1 + index, fields));
  }

  #remove(start: number, count: number): string[] {
    const removed = this.#waiting.splice(start, count);
    for (const fields of removed) this.#waitingCharacters -= fields.length;
    return removed;
  }

  /** Many go at once, so that an append stays cheap in a storm. */
  #evict(): void {
    const count = Math.ceil((this.#waiting.length - this.#inFlight) / 8);
    for (const fields of this.#remove(this.#inFlight, count)) {
      // A count of earlier losses must not be lost with the record that carried it.
      this.#droppedOnRecord -= Number(/,"dropped":(\d+),/.exec(fields)?.[1] ?? 0);
    }
    this.#evicted += count;
    this.#dropped += count;
  }

  #flush(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    if (this.#store) this.#writing ??= this.#drain(this.#store);
  }

  async #drain(store: SegmentStore): Promise<void> {
    // The events of one turn of the event loop share a write.
    await nextTurn();
    await this.#opening;
    try {
      while (this.#waiting.length > 0) {
        const batch = this.#waiting.slice(0, 1024);
        this.#inFlight = batch.length;
        this.#writingSince = this.#options.clock.now();
        this.#remove(0, await store.write(batch));
        if (this.#failed) this.#options.log.info('the journal can be written again');
        this.#failed = false;
      }
    } catch (error) {
      this.#fail(error);
      if (!this.#closed) this.#retry = setTimeout(() => this.#flush(), RETRY * 1000).unref();
    }
    this.#inFlight = 0;
    this.#writing = this.#writingSince = undefined;
  }

  #fail(error: unknown): void {
    if (this.#failed) return;
    this.#failed = true;
    const { folder, log } = this.#options;
    const { code } = error as NodeJS.ErrnoException;
    const cause = error instanceof UserError ? 'another daemon has it' : code;
    const remedy = code === 'ETIMEDOUT' ? 'Find why its disk does not answer' : 'Free some space';
    log.error(
      { folder },
      `cannot write the journal (${cause}); events wait in memory. ${remedy}, or set --storage.path to a writable folder`,
    );
  }
}

export const openJournal = Journal.open;
