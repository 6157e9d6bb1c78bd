import { counter, gauge } from '../core/metric.ts';

const SOURCE = ['source'] as const;
const PEER = ['source', 'peer'] as const;
const EVENT = ['host', 'kind', 'slot', 'led'] as const;
const REMOTE_STEP = ['host', 'direction', 'slot', 'led'] as const;

const verdict = {
  offset: gauge('skewwatch_clock_offset_seconds', [], 'The verdict over all sources: reference minus local clock.'),
  errorBound: gauge(
    'skewwatch_clock_error_bound_seconds',
    [],
    'The true offset lies within this much of the verdict, as of this scrape.',
  ),
  sources: gauge(
    'skewwatch_clock_sources',
    ['state'],
    'Sources with a measurement, by their part in the verdict: `selected`, `falseticker`, `no_majority` or `other_timescale`. All but `selected` are absent at 0.',
  ),
  synchronised: gauge(
    'skewwatch_clock_synchronised',
    [],
    'Whether a time daemon keeps the clock to a reference. Absent when that cannot be told.',
  ),
  wall: gauge('skewwatch_clock_time_seconds', [], 'The wall clock, in Unix seconds.'),
};

const events = {
  steps: counter('skewwatch_clock_steps_total', ['direction'], 'Steps of the wall clock, `forward` or `backward`.'),
  cancelledSteps: counter(
    'skewwatch_clock_cancelled_steps_total',
    [],
    'Times that the kernel told of steps which had cancelled out before they could be read, so that their size is unknown.',
  ),
  lastStep: gauge('skewwatch_clock_last_step_seconds', [], 'The last step, new minus old: negative is backward.'),
  lastStepAge: gauge('skewwatch_clock_last_step_age_seconds', [], 'Time since the last step.'),
  recentSteps: gauge(
    'skewwatch_clock_recent_steps',
    [],
    'Steps of 1 ms or more in the last hour, those seen by an earlier daemon included. It stops at 1,000.',
  ),
  stepResolution: gauge('skewwatch_clock_step_resolution_seconds', [], 'The smallest step that this daemon can see.'),
  stepNotification: gauge(
    'skewwatch_clock_step_notification',
    [],
    'Whether the kernel reports each step. At 0 the clock is only polled, and two steps between polls count as one.',
  ),
  events: counter(
    'skewwatch_clock_events_total',
    ['kind'],
    'Clock events other than steps: `leap`, `suspend`, `freeze`, `slew` and `stall`. Each is absent until its first.',
  ),
  eventSize: gauge(
    'skewwatch_clock_event_size_seconds',
    EVENT,
    'Signed size of the most significant events of the last 23 hours, by `kind`: `step`, `leap`, `suspend`, `freeze` or `slew`. `led` is `true` for a backward step while a member on this host led.',
  ),
  eventAge: gauge('skewwatch_clock_event_age_seconds', EVENT, 'Time since that event.'),
  eventUptime: gauge('skewwatch_clock_event_uptime_seconds', EVENT, 'How long after boot it happened.'),
  slewRate: gauge(
    'skewwatch_clock_slew_ratio',
    [],
    'How much faster than its oscillator the clock runs: 0.001 is 1 ms a second. Linux only.',
  ),
};

const sources = {
  ntpOffset: gauge(
    'skewwatch_ntp_offset_seconds',
    SOURCE,
    'Reference minus local clock: positive means that the local clock is behind.',
  ),
  ntpErrorBound: gauge(
    'skewwatch_ntp_error_bound_seconds',
    SOURCE,
    'By this source, the true offset is within this much.',
  ),
  ntpState: gauge(
    'skewwatch_ntp_source_state',
    ['source', 'state'],
    'Always 1. `selected`, `falseticker`, `no_majority`, `other_timescale`, or why the source gives no measurement.',
  ),
  ntpAge: gauge('skewwatch_ntp_sample_age_seconds', SOURCE, 'Age of the measurement behind the offset.'),
  ntpStratum: gauge('skewwatch_ntp_stratum', SOURCE, 'Hops from a reference clock.'),
  ntpLeap: gauge(
    'skewwatch_ntp_leap_pending_seconds',
    SOURCE,
    'The leap second that the source announces: 1, -1 or 0.',
  ),
  ntpDelay: gauge('skewwatch_ntp_round_trip_seconds', SOURCE, 'Network delay of the exchange behind the offset.'),
  ntpRootDelay: gauge('skewwatch_ntp_root_delay_seconds', SOURCE, "The source's round trip to its reference clock."),
  ntpRootDispersion: gauge('skewwatch_ntp_root_dispersion_seconds', SOURCE, "The source's estimate of its own error."),
  ntpFrequency: gauge(
    'skewwatch_ntp_frequency_ratio',
    SOURCE,
    "The time daemon's correction of the oscillator: positive speeds the clock up.",
  ),
  ntpJitter: gauge('skewwatch_ntp_jitter_seconds', SOURCE, "The scatter of the time daemon's recent samples."),
  ntpReference: gauge('skewwatch_ntp_reference_info', ['source', 'reference'], 'Always 1. What the source follows.'),
  peerState: gauge(
    'skewwatch_ntp_peer_state',
    [...PEER, 'state'],
    "Always 1. The time daemon's view of a server: `selected`, `combined`, `candidate`, `falseticker`, `jittery` or `unusable`.",
  ),
  peerReach: gauge('skewwatch_ntp_peer_reach_ratio', PEER, 'The share of the last eight polls that it answered.'),
  peerOffset: gauge('skewwatch_ntp_peer_offset_seconds', PEER, "That server minus the time daemon's own time."),
  peerStratum: gauge('skewwatch_ntp_peer_stratum', PEER, "That server's hops from a reference clock."),
};

const kernel = {
  kernelSynchronised: gauge('skewwatch_kernel_synchronised', [], "Whether the kernel's unsynchronised flag is clear."),
  kernelMaxError: gauge(
    'skewwatch_kernel_max_error_seconds',
    [],
    "The kernel's maximum error. It grows by 0.5 ms a second until a time daemon sets it, and stops at 16.",
  ),
  kernelEstimatedError: gauge(
    'skewwatch_kernel_estimated_error_seconds',
    [],
    'The error that the time daemon last gave.',
  ),
  kernelOffset: gauge(
    'skewwatch_kernel_pll_offset_seconds',
    [],
    "What the kernel's own loop has yet to correct, reference minus local. Absent when the loop is off, as under chrony.",
  ),
  kernelFrequency: gauge(
    'skewwatch_kernel_frequency_ratio',
    [],
    "The kernel's correction of the oscillator, tick length included: positive speeds the clock up.",
  ),
  kernelTai: gauge('skewwatch_kernel_tai_offset_seconds', [], 'TAI minus UTC. Absent until a time daemon sets it.'),
  kernelLeap: gauge('skewwatch_kernel_leap_pending_seconds', [], 'The leap second due at midnight UTC: 1, -1 or 0.'),
  clocksource: gauge('skewwatch_kernel_clocksource_info', ['clocksource'], 'Always 1. The counter behind the clock.'),
};

const remote = {
  remoteStep: gauge(
    'skewwatch_remote_clock_step_seconds',
    REMOTE_STEP,
    "The most significant steps of the last 23 hours that members' replies showed, by the member's host. Negative is backward.",
  ),
  remoteStepAge: gauge('skewwatch_remote_clock_step_age_seconds', REMOTE_STEP, 'Time since that step was seen.'),
  remoteOffset: gauge(
    'skewwatch_remote_clock_offset_seconds',
    ['host', 'reference'],
    "The least that a member's host is off: positive means behind. Absent if it may be right. `reference` is this daemon's time `sources`, or else the `majority` of the clocks that it reads, or else the `observer`'s own clock.",
  ),
};

export const clockMetrics = { ...verdict, ...events, ...remote, ...sources, ...kernel };
