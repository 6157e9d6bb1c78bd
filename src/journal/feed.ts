import { setTimeout as sleep } from 'node:timers/promises';
import type { Journal } from './journal.ts';
import type { Cursor, FeedReply, StoredRecord } from './model.ts';

type OwnRecord = Omit<StoredRecord, 'seq'>;

/** Enough to answer from memory after any short outage of a hub, whatever the disk does. */
const KEPT = 2000;
const PAGE = 500;
/** How far back the disk is searched for a hub's cursor. */
const MAX_SEARCHED = 200_000;
const DISK_TIMEOUT_MS = 3000;
const BACKLOG_KEPT_MS = 10_000;

/** A hub makes up its own mind about overlaps, and follows the agents of another hub by itself or not at all. */
const isOwn = ({ event: { type } }: OwnRecord) => type !== 'overlap' && type !== 'relayed' && type !== 'exchange';

const isAt = (cursor: Cursor) => (record: OwnRecord) =>
  record.uptime === cursor.uptime && record.epoch === cursor.epoch;

/**
 * A daemon's own events, for the hubs that follow it. A cursor is the boot and the uptime of the last record that a hub
 * has read. So it holds across restarts, and for records that a failing disk has not yet given a number.
 */
export class Feed {
  #recent: OwnRecord[];
  /** What the disk holds for a hub that is far behind, so that each page of it is not searched for afresh. */
  #backlog?: { records: Promise<OwnRecord[]>; expiry: NodeJS.Timeout };
  readonly #journal: Pick<Journal, 'read' | 'history'>;

  constructor(journal: Pick<Journal, 'read' | 'history'>) {
    this.#journal = journal;
    this.#recent = journal.history.filter(isOwn).slice(-KEPT);
  }

  add(record: OwnRecord): void {
    if (isOwn(record) && this.#recent.push(record) > 2 * KEPT) this.#recent = this.#recent.slice(-KEPT);
  }

  /** Whether `after` can answer from memory. If not, `fetch` comes first. */
  has(cursor?: Cursor): boolean {
    return !cursor || this.#recent.findLastIndex(isAt(cursor)) >= 0;
  }

  /** The records on disk from the cursor's on, or as far back as they go. None if the disk does not answer. */
  async fetch(cursor: Cursor): Promise<OwnRecord[]> {
    const cached = await this.#backlog?.records;
    if (cached?.some(isAt(cursor))) return cached;
    const timeout = sleep(DISK_TIMEOUT_MS, [], { ref: false });
    const records = Promise.race([this.#search(cursor), timeout]).catch(() => []);
    clearTimeout(this.#backlog?.expiry);
    const expiry = setTimeout(() => {
      this.#backlog = undefined;
    }, BACKLOG_KEPT_MS).unref();
    this.#backlog = { records, expiry };
    return records;
  }

  /** With no cursor, what is in memory. */
  after(cursor?: Cursor, fetched: readonly OwnRecord[] = []): Pick<FeedReply, 'records' | 'more' | 'missed'> {
    const [oldest] = this.#recent;
    const join = oldest ? fetched.findIndex(isAt(oldest)) : -1;
    const all =
      fetched.length === 0 ? this.#recent : [...(join < 0 ? fetched : fetched.slice(0, join)), ...this.#recent];
    const found = cursor ? all.findLastIndex(isAt(cursor)) : -1;
    const missed = cursor !== undefined && found < 0;
    // The hub has all that this boot wrote before its cursor, even where the cursor's own record is gone.
    const from = missed
      ? all.findLastIndex(({ epoch, uptime }) => epoch === cursor.epoch && uptime < cursor.uptime)
      : found;
    let end = Math.min(all.length, from + 1 + PAGE);
    while (end < all.length && all[end]?.uptime === all[end - 1]?.uptime) end++;
    return { records: all.slice(from + 1, end), more: end < all.length, missed };
  }

  async #search(cursor: Cursor): Promise<OwnRecord[]> {
    const pages: OwnRecord[][] = [];
    for (let before: number | undefined, searched = 0; searched < MAX_SEARCHED;) {
      const { entries, more } = await this.#journal.read({ before, limit: 2000, whole: true });
      const records = entries.map(({ json }) => JSON.parse(json) as StoredRecord).filter(isOwn);
      pages.unshift(records.map(({ seq: _, ...record }) => record));
      searched += entries.length;
      before = entries[0]?.seq;
      if (!more || records.some(({ epoch, uptime }) => epoch === cursor.epoch && uptime <= cursor.uptime)) break;
    }
    return pages.flat();
  }
}
