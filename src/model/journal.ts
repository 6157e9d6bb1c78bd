import type { Duration } from '../time/clock.js';
import type { JournalRecord } from './events.js';
import type { Status } from './status.js';

export interface StoredRecord extends JournalRecord {
  /** True time minus `wall`, give or take `errorBound`, where the host's time sources gave a verdict. */
  offset?: Duration;
  errorBound?: Duration;
  /** How many events were left out since the record before. */
  dropped?: number;
}

/** The reply of `/api/v1/status`. The page shows `notice` above all else. */
export type StatusReply = Status & { notice?: string };

/** The reply of `/api/v1/events`. */
export interface EventsReply {
  /** Oldest first. */
  records: StoredRecord[];
  more: boolean;
  /** Only when asked for: the events that wait for a disk that takes no writes. */
  unsaved?: StoredRecord[];
}
