import type { ClockEvent } from '../clock/model.ts';
import type { BlindEvent } from '../core/probe.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { Status } from '../daemon/model.ts';
import type { LeaderEvent } from '../election/model.ts';
import type { TtlEvent } from '../ttl/model.ts';

export type LifeEvent = { type: 'start'; at: Instant; version: string } | { type: 'stop'; at: Instant };

/** All that the journal keeps. Every number is finite, so an event survives JSON. */
export type Event = LifeEvent | ClockEvent | LeaderEvent | TtlEvent | BlindEvent;

/** An event as it was written down. `uptime` and `wall` were read together, at that moment. */
export interface JournalRecord {
  seq: number;
  host: string;
  epoch: string;
  uptime: Instant;
  wall: number;
  event: Event;
}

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
