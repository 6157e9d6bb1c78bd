import type { ClockReading } from '../clock/model.ts';
import type { Bracket } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';

/** One member's answer about itself. */
export interface Claim {
  /** Whether it believes that it leads. */
  leader: boolean;
  /** Whether it takes writes, whatever it believes. Only where the system tells. */
  writable?: boolean;
  /** Rises with each new leader. */
  term?: number;
  /** The cluster that counts the terms. Terms of two lineages fence nothing. */
  lineage?: string;
  /** The server behind the address. Two members with one identity count once, and a new one starts a new tenure. */
  identity?: string;
  /** The shard, where one cluster holds several elections. Each is watched as `<election>/<group>`. */
  group?: string;
  /** What the store calls this member, besides its name and its address. */
  aliases?: string[];
  /** How far it has written, in the system's own unit. */
  position?: number;
  clock?: ClockReading;
  edges?: ReportedEdges;
}

/** A member's own record of its last tenures, oldest first. */
export interface ReportedEdges {
  /** Its monotonic clock, at the moment that the ages count back from. */
  uptime: Duration;
  tenures: { startAge: Duration; endAge?: Duration; term?: number }[];
}

/** What an election's store says. */
export interface Holding {
  /** None when the lock is free. Several when the store contradicts itself: two active rows, Sentinels that disagree. */
  holders: string[];
  term?: number;
  leaseLeft?: Duration;
}

/** A stretch in which one member led. It certainly covers `start.hi` to `end.lo`, and possibly `start.lo` to `end.hi`. */
export interface Tenure {
  member: string;
  /** Rises with each of this member's tenures in one epoch. */
  serial: number;
  term?: number;
  lineage?: string;
  identity?: string;
  /** When its unbroken run of yes answers began. Earlier than `start` where a gap between answers split that run. */
  since: Instant;
  /** Since when no gap in that run has been longer than a few lost probes. Absent if that is its own start. */
  steadySince?: Instant;
  /** The store named another member during it. */
  disowned?: boolean;
  start: Bracket;
  /** While the tenure is open, `end.lo` is the last yes, and `end.hi` the last moment looked at. */
  end: Bracket;
  open: boolean;
}

export interface Overlap {
  /** The member that the store disowned, or else that has the older term, or else that claimed first. */
  stale: string;
  successor: string;
  /** The later of the two certain starts. */
  since: Instant;
  /** One yes inside another member's tenure is a proof, so a proven overlap can have a `length.lo` of 0. */
  proven: boolean;
  length: Bracket;
  ongoing: boolean;
  /** The system rejects the stale member's writes, so this is no split brain. */
  fenced: boolean;
}

/** A later event for the same tenure (member, serial) or overlap (its two members, since) replaces an earlier one. */
export type LeaderEvent = { at: Instant; election: string } & (
  | { type: 'tenure'; host?: string; fenced: boolean; slot?: number; tenure: Tenure }
  | { type: 'overlap'; overlap: Overlap }
  | { type: 'holder'; holders: string[] }
  | { type: 'member_step'; member: string; host?: string; size: Duration }
);

export interface MemberStatus {
  name: string;
  host?: string;
  /** Absent when unknown. */
  claim?: Pick<Claim, 'leader' | 'writable' | 'term' | 'position'>;
  /** The member of whose server this is a second address. */
  aliasOf?: string;
  /** It claims while the store, asked before and after, names another. */
  stale: boolean;
  /** The local clock minus the member's. */
  clockOffset?: Duration;
}

export interface ElectionStatus {
  name: string;
  kind: string;
  fenced: boolean;
  expectedMembers: number;
  normallyFree: boolean;
  members: MemberStatus[];
  /** Absent with no store, or while it cannot be read. */
  store?: Holding;
  /** The recent ones, oldest first. */
  tenures: Tenure[];
  overlaps: Overlap[];
}
