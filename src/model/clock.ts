import type { Duration, Instant } from '../time/clock.js';

/** Something that happened to this host's clock. `size` is new minus old: negative is backward. */
export interface ClockEvent {
  type: 'step' | 'leap' | 'suspend' | 'freeze' | 'slew' | 'stall';
  /** When it was seen. For a slew, its latest moment. */
  at: Instant;
  size: Duration;
  /** The start of a slew. For the others, where it is well before `at`, the earliest that it can have happened. */
  since?: Instant;
  /** A slew is told twice: with this mark as it begins, and with its whole size when it has ended. */
  ongoing?: true;
}

/** What another server says its wall clock reads. */
export interface ClockReading {
  /** Unix seconds, rounded down to `grain`. */
  wall: number;
  grain: Duration;
}

export interface ClockSourceStatus {
  source: string;
  /** Reference minus local clock. Absent when the source gives no measurement. */
  offset?: Duration;
  errorBound?: Duration;
  /** Why the source does not count toward the verdict: `falseticker`, `no_majority`, `unsynchronised` and so on. */
  excluded?: string;
}

export interface ClockStatus {
  offset?: Duration;
  errorBound?: Duration;
  /** Whether a time daemon keeps the clock to a reference. Absent when that cannot be told. */
  synchronised?: boolean;
  /** The smallest step that can be seen. */
  resolution?: Duration;
  /** The most significant events of the last hour, oldest first. */
  recent?: ClockEvent[];
  sources: ClockSourceStatus[];
}
