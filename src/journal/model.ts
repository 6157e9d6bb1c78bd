import type { ClockEvent } from '../clock/model.ts';
import type { BlindEvent } from '../core/probe.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { OwnStatus, Status } from '../daemon/model.ts';
import type { LeaderEvent } from '../election/model.ts';
import type { ClusterLabels, Exchange, RecordedOverlap } from '../fleet/model.ts';
import type { TtlEvent } from '../ttl/model.ts';

export type LifeEvent = { at: Instant; judge?: string } & ({ type: 'start'; version: string } | { type: 'stop' });

/** What a daemon saw for itself. A hub reads these from its agents. */
export type OwnEvent = LifeEvent | ClockEvent | LeaderEvent | TtlEvent | BlindEvent;

/** A verdict on two leaders. `cluster` is that of the agents which saw them. */
export interface OverlapEvent {
  type: 'overlap';
  at: Instant;
  election: string;
  cluster?: ClusterLabels;
  /** With other labels after a restart, its alert would page again as a new one. */
  routing?: Record<string, string>;
  overlap: RecordedOverlap;
}

/** What a hub learned from one agent. With these, the hub's journal tells the whole fleet's story. */
export type AgentEvent = { at: Instant; agent: string; cluster?: ClusterLabels } & (
  | { type: 'relayed'; record: Omit<StoredRecord, 'seq'> }
  | {
      type: 'exchange';
      exchange: Exchange;
      /** The agent no longer had all its events since the exchange before. */
      missed?: true;
      /** All its events until this exchange have been relayed. */
      complete?: true;
      cursor?: Cursor;
    }
);

/** The last record that a hub has read of an agent. */
export interface Cursor {
  epoch: string;
  uptime: Instant;
}

/** All that the journal keeps. Every number is finite, so an event survives JSON. */
export type Event = OwnEvent | OverlapEvent | AgentEvent;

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

/** The reply of `/api/v1/feed`, which a hub asks for. */
export interface FeedReply {
  /** Names the process, so that one agent under two addresses is read once. */
  daemon: string;
  status: OwnStatus;
  /** Its own events after the cursor, oldest first. */
  records: Omit<StoredRecord, 'seq'>[];
  /** There are newer ones than these. */
  more: boolean;
  /** The cursor's record is not in its journal, so some events may be lost. */
  missed: boolean;
}

/** The reply of `/api/v1/events`. */
export interface EventsReply {
  /** Oldest first. */
  records: StoredRecord[];
  more: boolean;
  /** Only when asked for: the events that wait for a disk that takes no writes. */
  unsaved?: StoredRecord[];
}
