import { counter, gauge } from '../metric.js';

const ELECTION = ['election'] as const;
const MEMBER = ['election', 'member'] as const;

export const leaderMetrics = {
  isLeader: gauge('skewwatch_is_leader', MEMBER, "The member's own claim, 1 or 0. Absent when unknown."),
  memberUp: gauge('skewwatch_member_up', MEMBER, 'Whether the last probe gave a usable answer.'),
  acceptsWrites: gauge(
    'skewwatch_accepts_writes',
    MEMBER,
    'Whether the member is writable, whatever it claims. Only where the system tells.',
  ),
  memberInfo: gauge('skewwatch_member_info', [...MEMBER, 'host'], "Always 1. Joins a member to its host's clock."),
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
  tenures: counter('skewwatch_tenures_total', MEMBER, 'Times that the member was seen to take the lead.'),
  staleClaim: gauge(
    'skewwatch_member_stale',
    MEMBER,
    'Whether the member claims while the store, asked before and after, names another.',
  ),
  superseded: gauge(
    'skewwatch_member_superseded_seconds',
    MEMBER,
    'How long a fenced member has provably gone on claiming beside a leader of a newer term.',
  ),
  overlaps: counter(
    'skewwatch_overlaps_total',
    [...ELECTION, 'certainty'],
    'Overlaps of two leaders that this daemon saw alone: `proven`, or only `possible`.',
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
