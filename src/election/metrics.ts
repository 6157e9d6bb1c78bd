import { counter, gauge } from '../core/metric.ts';

const ELECTION = ['election'] as const;
const MEMBER = ['election', 'member'] as const;

/** The values of `skewwatch_leaderless`, from the mildest to the gravest. */
export const LEADERLESS = { noStore: 0, held: 1, noHolder: 2, takesWrites: 3 } as const;

export const leaderMetrics = {
  isLeader: gauge('skewwatch_is_leader', MEMBER, "The member's own claim, 1 or 0. Absent when unknown."),
  memberUp: gauge('skewwatch_member_up', MEMBER, 'Whether the last probe gave a usable answer.'),
  follower: gauge(
    'skewwatch_follower',
    MEMBER,
    'Present while the member says no in an election that needs a leader: 1, or 0 for a second address of a server.',
  ),
  acceptsWrites: gauge(
    'skewwatch_accepts_writes',
    MEMBER,
    'Whether the member is writable, whatever it claims. Only where the system tells.',
  ),
  memberInfo: gauge('skewwatch_member_info', [...MEMBER, 'host'], "Always 1. Joins a member to its host's clock."),
  alias: gauge(
    'skewwatch_member_alias',
    MEMBER,
    'Present, as 1, if the member is a second address of a server that is already watched.',
  ),
  leaving: gauge(
    'skewwatch_member_leaving',
    MEMBER,
    'Present, as 1, while the member is being shut down. Its claim then counts only while the store names it.',
  ),
  term: gauge('skewwatch_member_term', MEMBER, 'The term that the member reports.'),
  position: gauge(
    'skewwatch_member_write_position',
    MEMBER,
    "How far the member has written, in its system's own unit.",
  ),
  clockOffset: gauge(
    'skewwatch_member_clock_offset_seconds',
    MEMBER,
    "This daemon's clock minus the member's: positive means that the member is behind.",
  ),
  clockErrorBound: gauge(
    'skewwatch_member_clock_error_bound_seconds',
    MEMBER,
    "The member's true offset lies within this much of the measured one.",
  ),
  clockStep: gauge(
    'skewwatch_member_clock_last_step_seconds',
    MEMBER,
    "The last step of the member's clock within the hour, new minus old.",
  ),
  clockStepAge: gauge('skewwatch_member_clock_last_step_age_seconds', MEMBER, 'Time since that step was seen.'),
  tenures: counter('skewwatch_tenures_total', MEMBER, 'Times that the member was seen to take the lead.'),
  splits: counter(
    'skewwatch_tenure_splits_total',
    MEMBER,
    'Gaps longer than `max_gap` between two yeses. Absent until the first.',
  ),
  staleClaim: gauge(
    'skewwatch_member_stale',
    MEMBER,
    'Whether the member claims while the store, asked before and after, names another.',
  ),
  staleAge: gauge('skewwatch_member_stale_age_seconds', MEMBER, 'Time since its last such claim within the hour.'),
  leading: gauge(
    'skewwatch_member_leading_seconds',
    [...MEMBER, 'server_id'],
    "How long the member has led with no break and no long gap between answers. Absent if it does not lead. While it is fenced, and has not outlasted its time to resign, a label `fenced_term` holds its term. `server_id` is the same for two addresses of one server. Where the system does not tell, it stands for the member's name.",
  ),

  expectedMembers: gauge(
    'skewwatch_election_expected_members',
    ELECTION,
    'How many members should be visible, over all daemons.',
  ),
  leaderless: gauge(
    'skewwatch_leaderless',
    ELECTION,
    "Present while none of this daemon's members leads an election that needs a leader. 0: no store can be asked. 1: the store names a holder. 2: it names none. 3: a member takes writes all the same. A daemon with no member gives only 2.",
  ),
  followersNeeded: gauge(
    'skewwatch_followers_needed',
    ELECTION,
    "How many members must say no for NoLeader: `expected_members`. Present for 23 hours after one of this daemon's members last led, or after it began to watch them. A lead that was lost earlier may be with a member that the rules have forgotten.",
  ),
  normallyFree: gauge('skewwatch_election_normally_free', ELECTION, 'Present, as 1, for a lock that nobody need hold.'),
  discovered: gauge(
    'skewwatch_election_discovered',
    ELECTION,
    'Present, as 1, for a lock that was found by itself and that no config entry names.',
  ),
  overlapVisible: gauge(
    'skewwatch_election_overlap_visible',
    [...ELECTION, 'reason'],
    'For such a lock: whether two leaders could be seen. If not, `reason` says why.',
  ),
  leaseMargin: gauge(
    'skewwatch_election_lease_margin_seconds',
    ELECTION,
    'The clock skew that the lease is configured to bear.',
  ),
  resignsWithin: gauge(
    'skewwatch_election_resigns_within_seconds',
    ELECTION,
    'How soon a fenced leader of this system gives up. One that lingers longer is not fenced.',
  ),

  storeUp: gauge('skewwatch_store_up', ELECTION, "Whether the election's store gave a usable answer."),
  storeHolder: gauge(
    'skewwatch_store_holder',
    [...ELECTION, 'holder'],
    "1 for each holder that the store names, by the member's name where it is known.",
  ),
  storeTerm: gauge('skewwatch_store_term', ELECTION, 'The term that the store records.'),
  leaseLeft: gauge('skewwatch_store_lease_remaining_seconds', ELECTION, "Time left on the holder's lease."),
};
