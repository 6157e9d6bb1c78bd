import type { ClockReading } from '../clock/model.ts';
import type { Bracket } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';

export const VERDICTS = ['met', 'violated', 'unknown'] as const;
export type Verdict = (typeof VERDICTS)[number];

export const DIRECTIONS = ['early', 'late'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** How early and how late a record may stop being served. An absent limit is no limit. */
export interface Contract {
  early?: Duration;
  late?: Duration;
  /** Added to both limits. */
  tolerance: Duration;
}

/** A member's place in its store. */
export interface MemberState {
  /** Whether canaries can be written here. Of several writers in a group, the first in the config is used. */
  writer: boolean;
  /** Members with one group hold the same records: a shard, or a server that stands alone. Absent matches any. */
  group?: string;
  /** How many live records it has dropped for want of room. */
  evictions?: number;
  /** Where in the shard canaries go. It changes when those records begin to move to another shard. */
  placement?: string;
}

/** A member's wall clock, and how its expiry rule departs from that clock. */
export interface ExpiryClock extends ClockReading {
  /** Added to `wall` when it sets a deadline, as a time zone is. */
  settingShift?: Duration;
  /** Added to `wall` when it judges a deadline: a time zone, or minus a validator's leeway. */
  judgingShift?: Duration;
}

/** `expired` only where the member has the record and says that its time is up. Any other refusal is `missing`. */
export type Reading = 'served' | 'expired' | 'missing';

/** Why a canary told nothing about a member. */
export type Inconclusive =
  | 'eviction'
  | 'flush'
  | 'never_arrived'
  | 'new_identity'
  | 'failover'
  | 'resharding'
  | 'unreachable'
  | 'unconfirmed'
  | 'observer_clock';

/** When a member stopped serving a record minus when it was promised to. Positive is late. */
export interface Observation {
  skew: Bracket;
  /** Only the end nearer to 0 is known, and both hold it: the canary never appeared, or has not gone. */
  atLeast: boolean;
}

export type TtlEvent = { at: Instant; store: string; member: string; host?: string } & (
  | {
      /** A later event with the same member, canary and direction replaces an earlier one. */
      type: 'violation';
      direction: Direction;
      /** Positive is late. */
      skew: Bracket;
      atLeast?: boolean;
      canary?: string;
      /** The member refused a fresh token for this long, rather than dropping it before its deadline. */
      fresh?: boolean;
    }
  /** The predicted skew is outside the contract, or with no `direction` is not. It holds until the next such event. */
  | {
      type: 'prediction';
      direction?: Direction;
      skew: Bracket;
      /** The local clock minus the member's. */
      clockOffset?: Duration;
      /** The member is no longer watched, so nothing is said of its skew. */
      retired?: true;
    }
  /** The member's wall clock stepped. `size` is new minus old. */
  | { type: 'store_step'; size: Duration }
  | { type: 'resurrection' | 'missed_deletion' }
);

export interface TtlMemberStatus {
  name: string;
  host?: string;
  /** Whether it is where its group's deadlines are set. Absent while it does not answer. */
  writer?: boolean;
  predicted?: Bracket;
  observed?: Bracket;
  /** `observed` is a bound: the true skew is at least that far off. */
  observedAtLeast?: boolean;
  /** How long past its deadline a canary that has not gone was last served. */
  overdue?: Duration;
  /** The local clock minus the member's. */
  clockOffset?: Duration;
  clockErrorBound?: Duration;
  /** Violated if the predicted or the observed skew is. Otherwise that of the canaries, or with none the prediction's. */
  verdict: Verdict;
  /** Which limit is broken. */
  direction?: Direction;
  /** Which limit the predicted skew breaks. */
  predictedDirection?: Direction;
  /** Why the last canary told nothing. */
  inconclusive?: Inconclusive;
}

export interface TtlStatus {
  name: string;
  kind: string;
  contract?: Contract;
  /** Whether the kind has a predicted skew at all. If not, only canaries can give a verdict. */
  predicts?: boolean;
  /** Whether canaries are written. `check` writes none. */
  canaries?: boolean;
  /** What to do about a wrong clock, where this kind of store needs more than the usual. */
  clockRemedy?: string;
  members: TtlMemberStatus[];
}
