import type { Bracket } from '../time/bracket.js';
import type { Duration, Instant } from '../time/clock.js';

/** This host's clocks, read against each other. */
export interface LocalReading {
  at: Instant;
  wall: number;
  /** Wall minus monotonic, in nanoseconds. Only a step or a suspend changes it. */
  base: bigint;
  /** How far `base` can be off. At 0 it is exact. */
  error: Duration;
  /** Time spent suspended, plus any constant. */
  slept?: Bracket;
  /** The monotonic clock minus the bare oscillator. */
  slewed?: Bracket;
}

/** Reference minus local clock, and how far that can be off. */
export interface Measurement {
  offset: Duration;
  error: Duration;
}

/** What an NTP server or a time daemon says of itself. */
export interface SourceFacts {
  stratum: number;
  /** The leap second that it announces: 1, -1 or 0. */
  leap: number;
  rootDelay: Duration;
  rootDispersion: Duration;
  /** What it follows: an address, or a code such as `GPS`. */
  reference: string;
}

export interface ServerReport extends SourceFacts, Measurement {
  delay: Duration;
}

/** A server as a time daemon sees it. */
export interface Peer {
  name: string;
  state: 'selected' | 'combined' | 'candidate' | 'falseticker' | 'jittery' | 'unusable';
  /** One bit for each of the last eight polls. */
  reach: number;
  stratum?: number;
  offset?: Duration;
}

export type DaemonName = 'chrony' | 'ntpd' | 'timesyncd';

export interface DaemonMeasurement extends Measurement {
  /** Changes whenever the daemon takes in a new sample. */
  update: string;
  /** Time since it last did. */
  age: Duration;
  /** Whether the offset is what remains now. Otherwise it is that sample's, which the daemon has been correcting since. */
  present: boolean;
}

export interface DaemonReport {
  facts?: SourceFacts;
  /** Or why the daemon's figure is no measurement. */
  measurement: DaemonMeasurement | 'unsynchronised' | 'local_clock' | 'spike';
  /** Its correction of the oscillator: positive speeds the clock up. */
  frequency?: number;
  /** The scatter of its recent samples. */
  jitter?: Duration;
  peers: Peer[];
}

/** What adjtimex tells. */
export interface KernelState {
  synchronised: boolean;
  maxError: Duration;
  estimatedError: Duration;
  pllOffset?: Duration;
  frequency: number;
  taiOffset?: Duration;
  leap: number;
}
