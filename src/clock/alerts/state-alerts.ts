import { type AlertRule, promDuration, type Rule } from '../../core/rule.ts';
import { clockMetrics } from '../metrics.ts';
import { type ClockRuleContext, withHost } from './common.ts';

const PROMETHEUS_ERROR = 'skewwatch:clock_prometheus_error_seconds';

const warning = { severity: 'warning', dashboard: 'clock' } as const;

export function hostAlerts(context: ClockRuleContext): AlertRule[] {
  const { series, thresholds } = context;
  const offset = series(clockMetrics.offset);
  const lasting = promDuration(thresholds.clock_state_for);
  return [
    {
      ...warning,
      alert: 'ClockOffsetHigh',
      expr: withHost(
        context,
        `${offset} and (abs(${offset}) - ${series(clockMetrics.errorBound)} > ${thresholds.clock_offset})`,
      ),
      for: promDuration(thresholds.clock_offset_for),
      summary: "A host's clock is far from its references.",
      description:
        'The clock of {{ $labels.host }} is {{ if gt $value 0.0 }}behind{{ else }}ahead{{ end }}: its offset is {{ $value | humanizeDuration }}.',
      action: 'Check that its time daemon runs and reaches its servers.',
    },
    {
      ...warning,
      alert: 'ClockNotSynchronised',
      expr: withHost(context, `${series(clockMetrics.synchronised)} == 0`),
      for: lasting,
      summary: "Nothing keeps a host's clock to a reference.",
      description: 'The time daemon of {{ $labels.host }} has stopped, or has no server that it can use.',
      action: 'Check that it runs and reaches its servers.',
    },
    {
      ...warning,
      alert: 'ClockSourcesDisagree',
      expr: withHost(context, `sum without (state) (${series(clockMetrics.sources, 'state="no_majority"')}) > 0`),
      for: lasting,
      summary: "A host's time sources have no majority, so its offset is unknown.",
      description:
        'No majority of the {{ $value }} time sources of {{ $labels.host }} agrees, so ClockOffsetHigh cannot fire.',
      action: 'Compare their offsets, and mend or remove the wrong one.',
    },
    {
      ...warning,
      alert: 'ClockFalseticker',
      expr: withHost(
        context,
        `${series(clockMetrics.ntpOffset)} and ignoring (state) ${series(clockMetrics.ntpState, 'state="falseticker"')}`,
        'source',
      ),
      for: lasting,
      summary: 'A time source contradicts the majority.',
      description:
        'On {{ $labels.host }}, {{ $labels.source }} gives an offset of {{ $value | humanizeDuration }}, which the other sources rule out.',
      action: "Check that source's own synchronisation.",
    },
  ];
}

export function fleetAlerts({ series, scoped, thresholds }: ClockRuleContext): Rule[] {
  const wall = series(clockMetrics.wall);
  const offset = series(clockMetrics.offset);
  const bound = series(clockMetrics.errorBound);
  const scrape = series('scrape_duration_seconds');
  const over = (aggregate: string, expr: string) => `${aggregate} by (${scoped()}) (${expr})`;
  const lasting = promDuration(thresholds.clock_state_for);
  // The wall clock was read between the scrape's timestamp and its end.
  const ahead = `${wall} - timestamp(${wall})`;
  const spread = (lo: string, hi: string) => `(${over('max', lo)} - ${over('min', hi)} > ${thresholds.clock_spread})`;
  const mostHosts = (comparison: string) =>
    `(${over('count', `${PROMETHEUS_ERROR} ${comparison}`)} > ${over('count', PROMETHEUS_ERROR)} / 2)`;
  const limit = thresholds.clock_prometheus_offset;
  return [
    {
      ...warning,
      alert: 'ClockSpreadHigh',
      expr: `
        ${spread(`${ahead} - ${scrape}`, `${ahead} and ${scrape}`)}
        or
        ${spread(`${offset} - ${bound}`, `${offset} + ${bound}`)}`,
      for: lasting,
      summary: 'The clocks of two hosts are far apart.',
      description: 'The fastest and the slowest clock are at least {{ $value | humanizeDuration }} apart.',
      action: 'Find the two hosts, and check which servers they follow.',
    },
    {
      // Prometheus's clock minus a host's references: the end of the bracket that is nearest to 0.
      record: PROMETHEUS_ERROR,
      expr: `
        clamp_min(timestamp(${wall}) - ${wall} - ${offset} - ${bound}, 0)
        + clamp_max(timestamp(${wall}) + ${scrape} - ${wall} - ${offset} + ${bound}, 0)`,
    },
    {
      ...warning,
      alert: 'PrometheusClockWrong',
      expr: `
        quantile by (${scoped()}) (0.5, ${PROMETHEUS_ERROR})
        and (${mostHosts(`> ${limit}`)} or ${mostHosts(`< -${limit}`)})`,
      for: lasting,
      summary: "Prometheus's own clock is wrong.",
      description:
        "By most hosts' references, Prometheus's clock is {{ if gt $value 0.0 }}ahead{{ else }}behind{{ end }}: it is off by {{ $value | humanizeDuration }}.",
      action: "Check the time daemon on Prometheus's host.",
    },
  ];
}
