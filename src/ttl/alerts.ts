import { type AlertRule, promDuration, type RuleContext, ruleArea, type Threshold } from '../core/rule.ts';
import { ttlMetrics } from './metrics.ts';
import type { Direction } from './model.ts';

const thresholds = {
  ttl_violation_hold: {
    default: 900,
    unit: 'seconds',
    help: 'How long TTLExpiresEarly and TTLExpiresLate fire after the last violation.',
  },
  ttl_predicted_for: {
    default: 120,
    unit: 'seconds',
    help: 'How long a predicted skew must be outside the contract before TTLSkewPredicted fires.',
  },
  ttl_blind_after: {
    default: 300,
    unit: 'seconds',
    help: 'How long a measurement must be missing before TTLMeasurementBlind fires.',
  },
} satisfies Record<string, Threshold>;

type Context = RuleContext<keyof typeof thresholds>;

const WHERE = 'Member {{ $labels.member }} of {{ $labels.store }}';

/**
 * The size of the worst recent violation, for as long as it is held. The look-back outlasts a restart of the daemon.
 * It also outlasts a change of `severities`, and two series that became one alert would fail the whole rule.
 */
function violated({ series, thresholds }: Context, direction: Direction): string {
  const hold = thresholds.ttl_violation_hold;
  const last = (metric: typeof ttlMetrics.violationAge) =>
    `last_over_time(${series(metric, `direction="${direction}"`)}[${promDuration(hold)}])`;
  return `
    topk without (severities) (1, max without (direction) (
      abs(${last(ttlMetrics.violationSkew)})
      and ${last(ttlMetrics.violationAge)} < ${hold}
    ))`;
}

function alerts(context: Context): Omit<AlertRule, 'dashboard'>[] {
  const { series, thresholds } = context;
  return [
    {
      alert: 'TTLExpiresEarly',
      comment:
        'The value is the size of the worst recent violation. The look-back keeps it through a restart of the daemon.',
      expr: violated(context, 'early'),
      severity: 'critical',
      summary: 'A member refuses records that are still valid.',
      description: `${WHERE} refused a valid canary, off by at least {{ $value | humanizeDuration }}.`,
      action: 'Take it out of service, do not promote it, and compare its clock with that of the writer.',
    },
    {
      alert: 'TTLExpiresLate',
      comment:
        'The value is the size of the worst recent violation. The look-back keeps it through a restart of the daemon.',
      expr: violated(context, 'late'),
      severity: 'critical',
      summary: 'A member serves records that have expired.',
      description: `${WHERE} served a canary at least {{ $value | humanizeDuration }} past its deadline.`,
      action: 'Take it out of service, then check its clock and its replication link.',
    },
    {
      alert: 'TTLSkewPredicted',
      comment: 'The daemon compares the clocks with the contract. The join only gives the alert the size of the skew.',
      expr: `
        (${series(ttlMetrics.predictedViolation)} == 1)
        * ignoring (direction) group_left () abs(${series(ttlMetrics.predictedSkew)})`,
      for: promDuration(thresholds.ttl_predicted_for),
      severity: 'warning',
      summary: "A member's clock is too far off for the TTL contract.",
      description: `${WHERE} would expire records {{ $value | humanizeDuration }} {{ $labels.direction }}, by its clock.`,
      action: 'Correct the clock before a failover or a broken link makes it so.',
    },
    {
      alert: 'TTLMeasurementBlind',
      comment: 'With no measurement the other TTL alerts are silent, which must not pass for health.',
      expr: `${series(ttlMetrics.blind)} > ${thresholds.ttl_blind_after}`,
      severity: 'warning',
      summary: 'TTL skew is not being measured on a member.',
      description: `${WHERE} has given no {{ $labels.measurement }} skew for {{ $value | humanizeDuration }}.`,
      action: 'Run skewwatch check to see which probe fails, and why.',
    },
  ];
}

export const ttlRules = ruleArea({
  thresholds,
  groups: (context) => [
    { name: 'skewwatch-ttl', rules: alerts(context).map((alert) => ({ ...alert, routed: true, dashboard: 'ttl' })) },
  ],
});
