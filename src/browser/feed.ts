import type { Duration } from '../core/time.ts';
import { Evidence } from '../fleet/evidence.ts';
import { JournalReader } from '../fleet/journal-reader.ts';
import type { Time } from '../fleet/model.ts';
import type { StatusReply, StoredRecord } from '../journal/model.ts';
import { type Ask, askBackward, askEvents, askStatus } from '../report/sources/daemon-api.ts';

/** Loaded at first, and again each time that more is asked for. */
const BATCH = 10_000;
/** Times on the page hold still through corrections of the clock that are smaller than this. */
const STEADY: Duration = 0.05;

const ask: Ask = async (path) => {
  // Relative, for a proxy's sub-path; and fetch refuses an address that carries a password.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
};

/** Follows the journal of the daemon that served the page. */
export class Feed {
  hasOlder = false;
  #records: StoredRecord[] = [];
  #wanted = BATCH;
  #boot: Time = 0;

  wantOlder(): void {
    this.#wanted = this.#records.length + BATCH;
  }

  async read(): Promise<{ evidence: Evidence; status: StatusReply; now: Time }> {
    const unsaved = await this.#catchUp();
    const { value: status } = await askStatus(ask);
    // The axis is the host's clock as it reads now, less its measured error. The browser's may have slept.
    const boot = status.wall + (status.clock.offset ?? 0) - status.uptime;
    if (Math.abs(boot - this.#boot) > STEADY) this.#boot = boot;
    const now = this.#boot + status.uptime;
    const evidence = new Evidence();
    const reader = new JournalReader(evidence, {
      record: this.hasOlder ? 'the loaded part of the journal' : undefined,
    });
    for (const record of this.#records.concat(unsaved)) reader.add(record);
    reader.finish({ sent: now, received: now, value: status });
    if (unsaved.length > 0) evidence.gaps.push("The journal's disk takes no writes. New events are in memory only.");
    return { evidence, status, now };
  }

  /** Returns the records that wait for the disk. */
  async #catchUp(): Promise<StoredRecord[]> {
    const newest = this.#records.at(-1);
    // Asking again for the newest record shows whether this is still the same journal.
    let reply = newest && (await askEvents(ask, { after: newest.seq - 1 }));
    const follows = reply && !reply.more && reply.records[0]?.uptime === newest?.uptime;
    this.#records = reply && follows ? this.#records.concat(reply.records.slice(1)) : [];
    if (!follows || (this.hasOlder && this.#records.length < this.#wanted)) {
      const missing = this.#wanted - this.#records.length;
      reply = await askBackward(ask, (_, total) => total >= missing, this.#records[0]?.seq);
      this.#records = reply.records.concat(this.#records);
      this.hasOlder = reply.more;
    }
    if (this.#records.length > this.#wanted + BATCH) {
      this.#records = this.#records.slice(-this.#wanted);
      this.hasOlder = true;
    }
    return reply?.unsaved ?? [];
  }
}
