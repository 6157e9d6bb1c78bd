import { counter, gauge } from '../core/metric.ts';

const MEMBER = ['store', 'member'] as const;
const DIRECTED = [...MEMBER, 'direction'] as const;

export const ttlMetrics = {
  storeInfo: gauge('skewwatch_ttl_store_info', ['store', 'kind'], 'Always 1.'),
  limit: gauge(
    'skewwatch_ttl_contract_limit_seconds',
    ['store', 'direction'],
    'How far `early` or `late` the contract lets a record go, without the tolerance. Absent for no limit.',
  ),
  tolerance: gauge('skewwatch_ttl_contract_tolerance_seconds', ['store'], 'What is added to both limits.'),
  memberInfo: gauge('skewwatch_ttl_member_info', [...MEMBER, 'host'], "Always 1. Joins a member to its host's clock."),
  memberUp: gauge('skewwatch_ttl_member_up', MEMBER, 'Whether the member answered when last asked for its role.'),
  writer: gauge('skewwatch_ttl_member_writer', MEMBER, 'Whether deadlines are set on this member.'),
  clockOffset: gauge(
    'skewwatch_ttl_member_clock_offset_seconds',
    MEMBER,
    "This daemon's clock minus the member's: positive means that the member is behind.",
  ),
  clockSteps: counter(
    'skewwatch_ttl_member_clock_steps_total',
    DIRECTED,
    "Steps of the member's clock, `forward` or `backward`.",
  ),
  predictedSkew: gauge(
    'skewwatch_ttl_predicted_skew_seconds',
    MEMBER,
    "The deadline-setter's clock minus the member's. Positive means that it expires late.",
  ),
  predictedUncertainty: gauge(
    'skewwatch_ttl_predicted_uncertainty_seconds',
    MEMBER,
    'How far the predicted skew can be off, either way.',
  ),
  predictedViolation: gauge(
    'skewwatch_ttl_predicted_violation',
    DIRECTED,
    'Whether the predicted skew, with all its uncertainty, is past the `early` or `late` limit and the tolerance.',
  ),
  observedSkew: gauge(
    'skewwatch_ttl_observed_skew_seconds',
    MEMBER,
    'When the member stopped serving the last canary minus when it was promised to. Positive is late.',
  ),
  observedUncertainty: gauge(
    'skewwatch_ttl_observed_uncertainty_seconds',
    MEMBER,
    'How far the observed skew can be off, either way. Absent when that skew is only a bound: the canary never appeared.',
  ),
  spread: gauge(
    'skewwatch_ttl_spread_seconds',
    ['store', 'measurement'],
    'The latest minus the earliest skew, `predicted` or `observed`, among members that hold the same records.',
  ),
  overdue: gauge(
    'skewwatch_ttl_overdue_seconds',
    MEMBER,
    'How long past its deadline the oldest canary that has not gone was last served. 0 with none.',
  ),
  arrivalDelay: gauge(
    'skewwatch_ttl_arrival_delay_seconds',
    MEMBER,
    'How long the member provably refused the last fresh canary: replication lag, or a validator that is behind.',
  ),
  verdict: gauge(
    'skewwatch_ttl_verdict',
    [...MEMBER, 'verdict'],
    '1 for the present verdict on the contract, `met`, `violated` or `unknown`, and 0 for the other two.',
  ),
  canaries: counter('skewwatch_ttl_canaries_total', MEMBER, 'Canaries that gave an observed skew.'),
  inconclusive: counter('skewwatch_ttl_inconclusive_total', [...MEMBER, 'reason'], 'Canaries that told nothing.'),
  violations: counter(
    'skewwatch_ttl_violations_total',
    DIRECTED,
    'Canaries proven to be past the `early` or `late` limit and the tolerance.',
  ),
  violationAge: gauge(
    'skewwatch_ttl_last_violation_age_seconds',
    DIRECTED,
    'Time since a violation was last seen. Absent before the first.',
  ),
  violationSkew: gauge(
    'skewwatch_ttl_last_violation_skew_seconds',
    DIRECTED,
    "The largest skew proven in the 15 minutes up to the last violation. Positive is late. Past a canary's lifetime, an early one is read from the clocks.",
  ),
  resurrections: counter('skewwatch_ttl_resurrections_total', MEMBER, 'Canaries served again after they had gone.'),
  missedDeletions: counter(
    'skewwatch_ttl_missed_deletions_total',
    MEMBER,
    'Records that the member still served well after the writer had deleted them.',
  ),
  blind: gauge(
    'skewwatch_ttl_blind_seconds',
    [...MEMBER, 'measurement'],
    'How long a `predicted` or `observed` skew has been due and not come. 0 while the measurement works.',
  ),
};
