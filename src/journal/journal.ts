import type { Logger } from 'pino';
import type { Samples } from '../metrics/metric.js';
import type { Event, JournalRecord } from '../model/events.js';
import type { Clock } from '../time/clock.js';

export interface JournalOptions {
  /** With none, events are kept in memory only. */
  folder?: string;
  host: string;
  clock: Clock;
  log: Logger;
}

export interface Journal {
  /** The newest records that earlier daemons wrote in this epoch, oldest first. */
  readonly history: readonly JournalRecord[];
  /** Never throws and never waits for the disk. The event is copied at once. */
  append(event: Event): void;
  collect(samples: Samples): void;
  close(): Promise<void>;
}

export async function openJournal(_options: JournalOptions): Promise<Journal> {
  return { history: [], append() {}, collect() {}, async close() {} };
}
