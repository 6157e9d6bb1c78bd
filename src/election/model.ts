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
  /** Counts promotions, rightful or not. So it shows that two histories have parted, but never which one is stale. */
  timeline?: number;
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
  /** That reading can be stale. It gives an offset, and never a step. */
  clockIsRough?: true;
  edges?: ReportedEdges;
  /** The member's monotonic clock. Two replies that show one reading are one reply, which a cache has repeated. */
  uptime?: Duration;
  /** How old the reply says that it may be, as a cache does. */
  age?: Duration;
  /** How long the question waited here before it left. It sharpens the placing of `edges`. */
  queuedFor?: Duration;
  /** Where the reply came from, as this host sees it. Two members with one address are one server. */
  address?: string;
  /** The DNS name under which the address was asked. Two different names may be two servers behind one proxy. */
  virtualHost?: string;
}

/** The reason of a failure which shows that the config misreads every member of the election, not only this one. */
export const MISREAD = 'misread';

/** How long a member may take to die once it should have been killed. Until then its claim can be a lingering one. */
export const KILL_ALLOWANCE: Duration = 30;

/** A renewal with less than this share of the lease left is late. Libraries renew with a fifth left, or more. */
export const LATE_SHARE = 0.1;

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
  /** The holder that gave the lock up itself, within `KILL_ALLOWANCE`. */
  releasedBy?: string;
  /** It is held with no lease at all. */
  endless?: true;
  /** How long ago the lock says that it was taken, by the store's clock. Negative is in the future. */
  age?: Duration;
  /** Differs for each taking, and stays the same through a renewal. */
  stamp?: string;
  /** The store has no record of that name. Some stores delete the record of a lock that is free. */
  missing?: 'never_taken' | 'maybe_free';
  /** The holder may be a random token. That it is not a member's name then shows nothing. */
  mayBeToken?: true;
  /** Only in a status. */
  faults?: LockFaults;
}

/** What is wrong with a lock itself, whoever holds it. */
export interface LockFaults {
  /** When it says that it was taken, minus the store's time then. */
  timeError?: Duration;
  overlong?: { reason: 'lease' | 'held' | 'no_expiry'; size: Duration };
  /** The most that was left of the lease at a late renewal. */
  renewedWith?: Duration;
  missing?: Holding['missing'];
}

/** A stretch in which one member led. It certainly covers `start.hi` to `end.lo`, and possibly `start.lo` to `end.hi`. */
export interface Tenure {
  member: string;
  /** Rises with each of this member's tenures in one epoch. */
  serial: number;
  term?: number;
  lineage?: string;
  identity?: string;
  timeline?: number;
  /** Another member that turned out to be this same process. */
  sameAs?: string;
  /** A gap between answers cuts a tenure into pieces. Those with no "no" between them share the first one's serial here. */
  run?: number;
  /** When its yeses in this term began. Earlier than `start` for a later piece. */
  since: Instant;
  /** Since when answers have come with no gap longer than a few lost probes. Absent if that is its own start. */
  steadySince?: Instant;
  /** The widest gap between two of its yeses, if that was longer than `max_gap`. A shorter tenure could hide in it. */
  gap?: Duration;
  /** The last few times that the member stopped answering while it led, and then said yes again. */
  silences?: Bracket[];
  /** The store named another member during it, first at `disownedAt`. */
  disowned?: boolean;
  disownedAt?: Instant;
  /** The member takes writes, but does not itself claim the lead. */
  unclaimed?: true;
  /** How far the member had written just before its run began, and at its last yes. */
  position?: { from: number; to: number };
  /** The member's wall clock minus our uptime, at its last yes. */
  clock?: Bracket;
  start: Bracket;
  /** While the tenure is open, `end.lo` is the last yes, and `end.hi` the last moment looked at. */
  end: Bracket;
  /** The member already led when it was first asked, so `start.lo` is no bound. */
  unseenStart?: true;
  /** The member still led when it stopped being watched, so `end.hi` is no bound. */
  unseenEnd?: true;
  open: boolean;
}

/** How an election's system deals with a leader of an older term. */
export interface Fencing {
  /** It rejects that leader's writes. */
  fenced: boolean;
  /** How soon that leader gives up. One that goes on for longer has a quorum of its own, and is not fenced. */
  resignsWithin?: Duration;
}

/** A later event for the same tenure (member, serial) replaces an earlier one. */
export type LeaderEvent = { at: Instant; election: string } & (
  | ({ type: 'tenure'; host?: string; tenure: Tenure } & Fencing)
  /** A member has answered for the first time, so a report knows of it though it never leads. */
  | { type: 'member'; member: string; host?: string; expectedMembers: number }
  /** Written now and then, and as the watch stops, for the next one to count on from. */
  | { type: 'unled'; since: Instant }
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
  /** It is being shut down, so its claim counts only while the store names it. */
  leaving?: true;
  /** It claims while the store, asked before and after, names another. */
  stale: boolean;
  /** The local clock minus the member's. */
  clockOffset?: Duration;
  clockErrorBound?: Duration;
}

export interface ElectionStatus extends Fencing {
  name: string;
  kind: string;
  expectedMembers: number;
  normallyFree: boolean;
  /** Its config's `labels` and `severity`, as labels for the series that its alerts rest on. */
  routing?: Record<string, string>;
  leaseMargin?: Duration;
  /** Any longer overlap is proven. Absent with no member. */
  floor?: Duration;
  /** How many times higher than with prompt answers the floor has stayed of late. */
  floorRatio?: number;
  /** Time since a term of one member, or of the store, went backward. */
  termRegressionAge?: Duration;
  /** It has a store, whether or not that can be read now. */
  hasStore?: true;
  /** It is one of many that a config entry found, and nobody named it. */
  discovered?: true;
  /** That entry names no store of its own, so most of what it finds is other people's. */
  incidental?: true;
  /** For such an election: why two leaders could not be seen in it. */
  blindSpot?: { reason: string; message: string };
  members: MemberStatus[];
  /** Absent with no store, or while it cannot be read. */
  store?: Holding;
  /** The open ones. The journal has the others. */
  tenures: Tenure[];
}
