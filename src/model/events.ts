import type { Instant } from '../time/clock.js';
import type { ClockEvent } from './clock.js';
import type { LeaderEvent } from './leader.js';
import type { BlindEvent } from './probe.js';
import type { TtlEvent } from './ttl.js';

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
