import type { Bracket } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';

/** Something that happened to this host's clock. `size` is new minus old: negative is backward. */
export interface ClockEvent {
  type: 'step' | 'leap' | 'suspend' | 'freeze' | 'slew' | 'stall';
  /** When it was seen. For a slew, its latest moment. */
  at: Instant;
  size: Duration;
  /** The start of a slew. For the others, where it is well before `at`, the earliest that it can have happened. */
  since?: Instant;
  /** A slew is recorded twice: with this flag as it begins, and with its whole size when it has ended. */
  ongoing?: true;
  /** For a backward step: a member on the host led an election then. */
  led?: true;
}

/** What another server says its wall clock reads. */
export interface ClockReading {
  /** Unix seconds, rounded down to `grain`. */
  wall: number;
  grain: Duration;
}

export interface ClockSourceStatus {
  source: string;
  /** It is this host's time daemon, and not a server that we ask. */
  timeDaemon?: true;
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

/** A member's clock: `offset` is the local clock minus the member's. */
export interface MemberClock extends Measurement {
  host: string;
}

/** Names the host of a member of an election or a TTL store, where the config gives it no `host`. */
export type HostOf = (group: string, member: string) => string;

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
