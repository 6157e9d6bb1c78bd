import { counter, gauge } from '../core/metric.ts';

const ELECTION = ['election'] as const;

/** A hub adds each cluster label of its agents under this prefix, so that a target label of its own cannot replace it. */
export const CLUSTER_PREFIX = 'agent_';

/** What a daemon concludes from all the members that it sees: its own, and on a hub its agents'. */
export const verdictMetrics = {
  overlapAge: gauge(
    'skewwatch_overlap_age_seconds',
    [...ELECTION, 'overlap', 'members', 'stale_member', 'text'],
    'Time since two members were last proven to lead at once. One series for each incident of the last 23 hours: `overlap` is its id, `text` tells what happened, and `stale_member` is empty when that cannot be told. With `--web.external-url`, a label `url` links to it on the timeline. A daemon that is no hub adds its own id as `judge`.',
  ),
  relays: gauge(
    'skewwatch_relays',
    ['judge'],
    'On a hub, for each observer: 0 if the observer pages by itself. 1 if the hub pages in its place, so that MultipleLeaders leaves out the overlaps with that `judge`. 2 if the hub has also just done so; they then stay out for 5 minutes after the hub has gone.',
  ),
  overlaps: counter(
    'skewwatch_overlaps_total',
    [...ELECTION, 'certainty'],
    'Overlaps of two leaders: `proven`, or only `possible`, as in any quick handover.',
  ),
  overlap: gauge(
    'skewwatch_overlap_seconds',
    ELECTION,
    'The last proven overlap within the hour lasted at least this long.',
  ),
  overlapAtMost: gauge(
    'skewwatch_overlap_max_seconds',
    ELECTION,
    'It lasted at most this long. Absent if its start or its end was not seen.',
  ),
  possibleOverlap: gauge(
    'skewwatch_possible_overlap_seconds',
    ELECTION,
    'The last unproven overlap within the hour lasted at most this long, if there was one at all.',
  ),
  superseded: gauge(
    'skewwatch_member_superseded_seconds',
    [...ELECTION, 'member'],
    'How long a fenced member has provably gone on claiming beside a leader of a newer term.',
  ),
  judgedMembers: gauge(
    'skewwatch_election_judged_members',
    ELECTION,
    'How many members answer this daemon or its agents. It can prove an overlap only among these.',
  ),
  claimants: gauge(
    'skewwatch_election_claimants',
    ELECTION,
    'How many of those members claim the lead. Absent unless several do.',
  ),
  mayLead: gauge(
    'skewwatch_may_lead',
    [...ELECTION, 'member'],
    'Present, as 1, for a member that claims the lead or gives no answer, in an election that needs a leader. A hub also keeps a leader whose agent has gone, until another leads.',
  ),
  vacated: gauge(
    'skewwatch_election_vacated_members',
    ELECTION,
    'How many members say no, if all do, and the last that was seen to lead is among them. Absent otherwise, for fewer than 2 or than `expected_members`, and while an agent in that cluster has never answered this hub.',
  ),
  detectionFloor: gauge(
    'skewwatch_election_detection_floor_seconds',
    ELECTION,
    'Any longer overlap is proven. It follows the worst gap between answers in the last minute.',
  ),
  floorExcess: gauge(
    'skewwatch_election_detection_floor_ratio',
    ELECTION,
    'How many times higher the floor has stayed of late than with prompt answers, or than 250 ms if that is more. Absent while under 2.',
  ),
  termRegressionAge: gauge(
    'skewwatch_election_term_regression_age_seconds',
    ELECTION,
    'Time since a term went backward, within the hour.',
  ),
  clockSkew: gauge(
    'skewwatch_election_clock_skew_seconds',
    ELECTION,
    "The least that two members' clocks are apart. Only for an election with a `lease_margin`.",
  ),
  clockAhead: gauge(
    'skewwatch_election_clock_ahead_seconds',
    ELECTION,
    "The clock of one of this daemon's members is at least this far ahead of the time source. Only with a `lease_margin`, and not on a hub.",
  ),
  clockBehind: gauge(
    'skewwatch_election_clock_behind_seconds',
    ELECTION,
    'Likewise, one is at least this far behind. Added to how far another is ahead, it gives their skew.',
  ),
  marginUsed: gauge(
    'skewwatch_election_lease_margin_used_ratio',
    ELECTION,
    "That skew as a share of `lease_margin`. NaN if a member's clock cannot be read, and the others are not yet too far apart.",
  ),
  unclocked: gauge(
    'skewwatch_election_unclocked_members',
    ELECTION,
    "How many members' clocks cannot be read, in an election with a `lease_margin`. Absent if all can.",
  ),
  agents: gauge(
    'skewwatch_agents',
    ['state'],
    'On a hub: how many agents are `up`, `down`, or a `duplicate` of another.',
  ),
};
