import type { Duration, Instant } from '../time/clock.js';

/** Something that happened to this host's clock. `size` is new minus old: negative is backward. */
export interface ClockEvent {
  type: 'step' | 'leap' | 'suspend' | 'freeze' | 'slew' | 'stall';
  at: Instant;
  size: Duration;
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
  /** Why the source does not count toward the verdict. */
  excluded?: string;
}

export interface ClockStatus {
  offset?: Duration;
  errorBound?: Duration;
  sources: ClockSourceStatus[];
}
