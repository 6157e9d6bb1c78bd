import type { Bracket } from '../core/bracket.ts';
import type { Duration } from '../core/time.ts';
import type { Event } from '../journal/model.ts';

/** Unix seconds on the timeline's one axis, which does not step when a host's clock does. */
export type Time = number;

export interface Span {
  from: Time;
  to: Time;
}

/** What several hosts' uptimes were measured against. */
export type Reference = 'prometheus' | 'live' | 'ntp';

/** `uptime`: both sides were seen on one monotonic clock. `wall`: nothing but their wall clocks relates them. */
export type Basis = Reference | 'uptime' | 'wall';

/** A tenure. It certainly covers `from` to `to`, and possibly `earliest` to `latest`. */
export interface Bar extends Span {
  earliest: Time;
  latest: Time;
  term?: number;
  /** It had not ended when it was last seen. */
  open?: boolean;
}

export interface Mark {
  type: Exclude<Event['type'], 'tenure' | 'overlap' | 'blind'>;
  at: Time;
  /** For a clock, new minus old. For expiry, positive is late. */
  size?: Duration;
  /** What happened, as words that follow the lane's name. */
  text: string;
}

export interface BlindSpot extends Span {
  why: string;
}

export interface Lane {
  name: string;
  host?: string;
  tenures: Bar[];
  marks: Mark[];
  blind: BlindSpot[];
}

/** `from` and `to` are where to draw it. Its bounds are in `length`. */
export interface TimelineOverlap extends Span {
  stale: string;
  successor: string;
  length: Bracket;
  /** `apparent` would be proven if the hosts' wall clocks could be trusted. */
  certainty: 'proven' | 'apparent' | 'possible';
  /** Its end was not seen, so `length.hi` is no upper bound. */
  ongoing: boolean;
  fenced: boolean;
  basis: Basis;
}

export interface Group {
  kind: 'election' | 'ttl' | 'clock' | 'probe';
  name: string;
  lanes: Lane[];
  overlaps: TimelineOverlap[];
}

export interface HostAlignment {
  host: string;
  basis: Reference | 'wall';
  /** The error in placing the first and last that was read of it. Absent where only its wall clock places them. */
  uncertainty?: Duration;
}

export interface Timeline extends Span {
  groups: Group[];
  hosts: HostAlignment[];
  /** Sources that could not be read, in whole or in part. */
  gaps: string[];
}

export interface Finding {
  level: 'critical' | 'warning' | 'ok';
  headline: string;
  details: string[];
  /** What to show of the timeline for it. */
  focus?: Span;
}

export interface Report {
  format: 1;
  /** The gravest first. Never empty. */
  findings: Finding[];
  /** What could not be seen. */
  unseen: string[];
  timeline: Timeline;
}

/** The lanes of an election's store and of the groups that stand for no election or store. */
export const STORE_LANE = '(store)';
export const CLOCKS = 'Host clocks';
export const PROBES = 'Other probes';

export const touches = (a: Span, b: Span): boolean => a.from <= b.to && b.from <= a.to;

export const isClockJump = ({ type }: Mark): boolean =>
  ['step', 'leap', 'member_step', 'store_step', 'suspend', 'freeze', 'slew'].includes(type);

export const isSplitBrain = ({ certainty, fenced }: TimelineOverlap): boolean => certainty === 'proven' && !fenced;
