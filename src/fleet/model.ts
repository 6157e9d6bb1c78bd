import type { ClockEvent } from '../clock/model.ts';
import type { Bracket } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { ElectionStatus, LeaderEvent } from '../election/model.ts';
import type { TtlEvent } from '../ttl/model.ts';

/** Unix seconds on the timeline's one axis, which does not step when a host's clock does. */
export type Time = number;

export interface Span {
  from: Time;
  to: Time;
}

/** What several hosts' uptimes were measured against. */
export type Reference = 'prometheus' | 'live' | 'ntp';

/** `uptime`: both sides were seen on one monotonic clock. `wall`: nothing but their wall clocks relates them. */
export type Basis = Reference | 'hub' | 'uptime' | 'wall';

/** A tenure. It certainly covers `from` to `to`, and possibly `earliest` to `latest`. */
export interface Bar extends Span {
  earliest: Time;
  latest: Time;
  term?: number;
  /** It had not ended when it was last seen. */
  open?: boolean;
}

export interface Mark {
  type: 'start' | 'stop' | Exclude<(ClockEvent | LeaderEvent | TtlEvent)['type'], 'tenure' | 'member' | 'unled'>;
  at: Time;
  /** For a clock, new minus old. For expiry, positive is late. */
  size?: Duration;
  /** Whom the store named. */
  holders?: string[];
  /** What happened, as words that follow the lane's name. */
  text: string;
}

export interface BlindSpot extends Span {
  why: string;
  /** It lies before a journal's first record or after its last, in a window that nobody asked to reach there. */
  edge?: true;
}

export interface Lane {
  name: string;
  host?: string;
  tenures: Bar[];
  marks: Mark[];
  blind: BlindSpot[];
}

/** One of the two members in an overlap. Its times count from the overlap's start, so they hold on any axis. */
export interface Party {
  member: string;
  host?: string;
  /** How long it had led when the overlap began. */
  ledFor: Duration;
  /** It already led when it was first asked, so `ledFor` is only the least. */
  ledLonger?: true;
  /** It was out of view for this long before its first yes, and may have begun at any moment of that. */
  unseenFor?: Duration;
  /** It gave no answer for this long, during which the other member began to lead. */
  silentFor?: Duration;
  /** When it answered again, counted from the other member's start. */
  backAfter?: Duration;
  term?: number;
  timeline?: number;
  /** How far its write position has moved since the later of the two began to lead. */
  moved?: number;
  /** How far it moved between the last reading before the overlap and the first after it. */
  wrote?: number;
  /** For how much of `Overlap.searched` a step of its clock would have been seen. Absent if its clock is not watched. */
  clockWatched?: Duration;
  /** Its host's daemon has not been heard since the overlap began. */
  clockPending?: true;
}

/** What shows that a member is the stale one. Having claimed first shows nothing. */
export type StaleEvidence = 'store' | 'unclaimed' | 'term' | 'silence' | 'gave_way';

/** Something that may have brought an overlap about. */
export interface Cause {
  member: string;
  type: Mark['type'] | 'skew' | 'silence';
  /** For a jump, new minus old. For a skew, how far this member's clock was ahead of the other's. */
  size: Duration;
  /** For a jump: how long before the overlap began, and its words. */
  before?: Duration;
  text?: string;
}

/** Two members that led at once, or may have. `from` and `to` are where to draw it. Its bounds are in `length`. */
export interface Overlap extends Span {
  /** Given by the daemon that proved it. Every daemon that reads the same agents gives the same. */
  id?: string;
  /** The id of the first of a series of overlaps with less than a minute between them. They share one page. */
  incident?: string;
  /** The one that led first, and the other. */
  members: [string, string];
  /** These three are absent when it cannot be told. */
  stale?: string;
  successor?: string;
  evidence?: StaleEvidence;
  length: Bracket;
  /** `apparent` would be proven if the hosts' wall clocks could be trusted. */
  certainty: 'proven' | 'apparent' | 'possible';
  /** Its end was not seen, so `length.hi` is no upper bound. */
  ongoing: boolean;
  /** Its start was not seen, so `length.hi` is no upper bound. */
  unseenStart?: true;
  /** Both still said yes when they were last asked, and that was just now. */
  live?: true;
  /** The system rejects the stale member's writes, so this is no split brain. */
  fenced: boolean;
  /** Nothing that the two members said tells them apart, so they could be two addresses of one server. */
  mayBeOneServer?: true;
  /** Both answered late, so the proof assumes that nobody led for less than this between two answers. */
  assumes?: Duration;
  basis: Basis;
  /** The rest is only for one that is more than possible. */
  parties?: [Party, Party];
  /** The likeliest first. */
  causes?: Cause[];
  /** How far back from its start causes were looked for. */
  searched?: Duration;
  /** How long after its last evidence it was first proven, as when a partition heals. */
  provenAfter?: Duration;
  /** Whom the store named at its end. Absent with no store, or if that is not on record. */
  holders?: string[];
}

/** An overlap as a daemon writes it down, with its span as uptimes. A later one with the same id replaces it. */
export type RecordedOverlap = Omit<Overlap, 'from' | 'to'> & { since: Instant; until: Instant; proven: boolean };

/** The labels that tell one cluster of agents from another. */
export type ClusterLabels = Readonly<Record<string, string>>;

/** One election at present, as all the daemons that watch it see it together. */
export interface FleetElection extends Omit<ElectionStatus, 'tenures'> {
  /** Tells it from an election of the same name in another cluster. */
  key: string;
  cluster?: ClusterLabels;
  /** The proven ones of the last day, oldest first, on the uptime of the daemon that was asked. */
  overlaps: RecordedOverlap[];
  /** How long each member that leads has done so. */
  ledFor: Record<string, Duration>;
  /** With a lease margin: the least that two members' clocks are apart, and the members whose clocks cannot be read. */
  clockSkew?: Duration;
  unclocked: string[];
  /** With a lease margin, and a time source: the least that one member's clock is ahead of it, and that one is behind. */
  clockAhead?: Duration;
  clockBehind?: Duration;
}

/** An agent's clocks, read once, at some moment between `sent` and `received` on the hub's uptime. */
export interface Exchange {
  host: string;
  epoch: string;
  uptime: Instant;
  wall: number;
  sent: Instant;
  received: Instant;
}

export interface Group {
  kind: 'election' | 'ttl' | 'clock' | 'probe';
  /** With its cluster, where there are several. */
  name: string;
  /** For an election: how many members it should have. Absent if no source tells. */
  expectedMembers?: number;
  /** For an election: how often the lead changed hands with no proven overlap. */
  handovers?: number;
  lanes: Lane[];
  overlaps: Overlap[];
}

export interface HostAlignment {
  host: string;
  basis: Exclude<Basis, 'uptime'>;
  /** The error in placing the first and last that was read of it. Absent where only its wall clock places them. */
  uncertainty?: Duration;
}

export interface Timeline extends Span {
  groups: Group[];
  hosts: HostAlignment[];
  /** Sources that could not be read, in whole or in part. */
  gaps: string[];
}

/** The lanes of an election's store and of the groups that stand for no election or store. */
export const STORE_LANE = '(store)';
export const CLOCKS = 'Host clocks';
export const PROBES = 'Other probes';

export const touches = (a: Span, b: Span): boolean => a.from <= b.to && b.from <= a.to;

export const isClockJump = ({ type }: Pick<Mark, 'type'>): boolean =>
  ['step', 'leap', 'member_step', 'store_step', 'suspend', 'freeze', 'slew'].includes(type);

export const isSplitBrain = ({ certainty, fenced }: Pick<Overlap, 'certainty' | 'fenced'>): boolean =>
  certainty === 'proven' && !fenced;

/** A member's step is seen at its next probe, some time after its host saw it. */
export const SAME_JUMP_WITHIN: Duration = 15;

export const isSameJump = (a: Pick<Mark, 'at' | 'size'>, b: Pick<Mark, 'at' | 'size'>): boolean =>
  Math.abs(a.at - b.at) < SAME_JUMP_WITHIN && Math.abs((a.size ?? 0) - (b.size ?? 0)) <= Math.abs(a.size ?? 0) / 4;

/** How well a cause explains an overlap. A new leader whose clock is behind waits too long, which makes no overlap. */
export const weightOf = ({ type, size }: Cause): Duration => (type === 'skew' ? Math.max(0, size) : Math.abs(size));
