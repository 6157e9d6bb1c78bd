import { daemonMetrics } from '../../core/daemon-metrics.ts';
import { HOST, type RuleContext, type Threshold } from '../../core/rule.ts';

const seconds = (value: number, help: string): Threshold => ({ default: value, unit: 'seconds', help });

export const thresholds = {
  clock_step: seconds(0.1, 'ClockStep warns from a step of this size.'),
  clock_step_critical: seconds(1, 'ClockStep is critical from a backward step of this size on a host that leads.'),
  clock_boot_grace: seconds(300, 'Steps and slews this soon after boot do not alert.'),
  clock_event_hold: seconds(900, 'How long a step, a slew or a freeze alerts. At most an hour.'),
  clock_repeated_steps: { default: 3, unit: 'number', help: 'ClockStepsRepeated needs this many steps in an hour.' },
  clock_slew: seconds(0.1, 'ClockSlewFast warns once a fast slew has moved the clock this far.'),
  clock_freeze: seconds(0.5, 'The shortest freeze that alerts, and that is read from the scrapes.'),
  clock_offset: seconds(0.5, 'ClockOffsetHigh needs the whole bracket beyond this.'),
  clock_offset_for: seconds(60, 'How long the offset must stay high.'),
  clock_spread: seconds(0.5, 'ClockSpreadHigh needs two hosts to be provably this far apart.'),
  clock_prometheus_offset: seconds(0.5, "PrometheusClockWrong needs Prometheus's clock to be provably this far off."),
  clock_state_for: seconds(300, 'How long a lack of sync, a disagreement, a spread or a wrong Prometheus must last.'),
} satisfies Record<string, Threshold>;

export type ClockRuleContext = RuleContext<keyof typeof thresholds>;

/** Adds `host`. `extra` names the labels that the expression has beyond its target's. */
export function withHost({ series }: ClockRuleContext, expr: string, ...extra: string[]): string {
  const ignored = [...extra, HOST].join(', ');
  return `(${expr})\n* ignoring (${ignored}) group_left (${HOST}) ${series(daemonMetrics.hostInfo)}`;
}
