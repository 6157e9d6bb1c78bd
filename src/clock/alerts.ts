import { daemonMetrics } from '../core/daemon-metrics.ts';
import type { Metric } from '../core/metric.ts';
import {
  type AlertRule,
  byOurHost,
  HOST,
  promDuration,
  type RuleContext,
  ruleArea,
  seconds,
  type Threshold,
} from '../core/rule.ts';
import { thresholds as limits } from '../findings/thresholds.ts';
import { clockMetrics as metrics } from './metrics.ts';

const thresholds = {
  clock_step: seconds(limits.clockJump, 'ClockStep warns from a step of this size.'),
  clock_step_critical: seconds(1, 'ClockStep is critical from a backward step of this size on a host that leads.'),
  clock_boot_grace: seconds(300, 'Steps and slews this soon after boot do not alert.'),
  clock_event_hold: seconds(900, 'How long a step, a slew or a freeze alerts. At most an hour.'),
  clock_repeated_steps: { default: 3, unit: 'number', help: 'ClockStepsRepeated needs this many steps in an hour.' },
  clock_slew: seconds(limits.clockJump, 'ClockSlewFast warns once a fast slew has moved the clock this far.'),
  clock_freeze: seconds(0.5, 'The shortest freeze that alerts, and that is read from the scrapes.'),
  clock_offset: seconds(limits.clockOffset, 'ClockOffsetHigh needs the whole error bound beyond this.'),
  clock_offset_for: seconds(60, 'How long the offset must stay high.'),
  clock_spread: seconds(0.5, 'ClockSpreadHigh needs two hosts to be provably this far apart.'),
  clock_prometheus_offset: seconds(0.5, "PrometheusClockWrong needs Prometheus's clock to be provably this far off."),
  clock_state_for: seconds(300, 'How long a lack of sync, a disagreement, a spread or a wrong Prometheus must last.'),
} satisfies Record<string, Threshold>;

type Context = RuleContext<keyof typeof thresholds>;
type ClockAlert = Omit<AlertRule, 'dashboard' | 'severity'> & Partial<AlertRule>;

const SIZE = '{{ $value | humanizeDuration }}';
const STEP = {
  alert: 'ClockStep',
  summary: "A host's clock was stepped.",
  action: "Find what set the clock in the time daemon's log.",
};
const STEP_ON_LEADER = {
  alert: 'ClockStep',
  severity: 'critical',
  summary: "A leader's clock was stepped backward.",
  description: `The clock of {{ $labels.host }} was stepped by ${SIZE} while it led, so it may lead past the end of its lease.`,
  action: 'Check its elections for a second leader, then find what set the clock.',
} as const;
const FROZEN = {
  alert: 'ClockFrozen',
  summary: 'A host stood still while time went on.',
  action: "Look for a migration, a snapshot or a pause in the hypervisor's log.",
};
const OFFSET_HIGH = { alert: 'ClockOffsetHigh', summary: "A host's clock is far from its references." };
const BEHIND_OR_AHEAD = '{{ if gt $value 0.0 }}behind{{ else }}ahead{{ end }}';

/** Adds the label `host`. `extra` names the labels that the expression has beyond its target's. */
const addHost = ({ series }: Context, ...extra: string[]) =>
  `* ignoring (${[...extra, HOST].join(', ')}) group_left (${HOST}) ${series(daemonMetrics.hostInfo)}`;

/** Selectors for events, which alert for `clock_event_hold` from the scrape that first shows them. */
function eventSelectors({ series, thresholds }: Context) {
  const hold = promDuration(thresholds.clock_event_hold);
  // A host is often cut off just after its clock jumps, so its last samples still count.
  const held = (metric: Metric, ...matchers: string[]) => `last_over_time(${series(metric, ...matchers)}[${hold}])`;
  const known = (metric: Metric) => `${held(metric)} == last_over_time(${series(metric)}[1d] offset ${hold})`;
  return { held, known };
}

function eventAlerts(context: Context): ClockAlert[] {
  const { series, thresholds } = context;
  const { held, known } = eventSelectors(context);
  const { eventSize: size, eventUptime: uptime } = metrics;
  const afterBoot = `${held(uptime)} >= ${thresholds.clock_boot_grace}`;
  const onLeader = `${held(size, 'led="true"')} <= -${thresholds.clock_step_critical}`;
  return [
    {
      ...STEP_ON_LEADER,
      comment: `
        The daemon marks a step with led="true" if a member on its host led then. Steps just after boot are normal.
        An event fires until it is long known here, so one during a partition still alerts, once. Its uptime identifies it.`,
      expr: `
        min without (slot, led) (
          ${onLeader}
          and ${afterBoot}
          unless ${known(uptime)}
        )`,
    },
    {
      ...STEP,
      comment:
        'As above, for every other step. topk picks the largest either way, and the first line restores its sign.',
      expr: `
        ${held(size)} and topk without (slot, led) (1,
          abs(${held(size, 'kind=~"step|leap"')}) >= ${thresholds.clock_step}
          and ${afterBoot}
          unless ${known(uptime)}
          unless ${onLeader}
        )`,
      labels: { slot: '', led: '' },
      description: `The clock of {{ $labels.host }} was stepped by ${SIZE}{{ if eq $labels.kind "leap" }} for a leap second{{ end }}.`,
    },
    {
      alert: 'ClockStepsRepeated',
      comment:
        'A host may step several times as it boots, so one of the steps must have come later. That step gives the host.',
      expr: `
        (${series(metrics.recentSteps)} >= ${thresholds.clock_repeated_steps})
        * ignoring (${HOST}) group_right ()
          group without (kind, slot, led) (${series(uptime, 'kind="step"')} >= ${thresholds.clock_boot_grace})`,
      summary: "A host's clock is stepped again and again.",
      description: 'The clock of {{ $labels.host }} was stepped {{ $value }} times in the last hour.',
      action: 'Look for two programs that both set it, such as a time daemon and a hypervisor agent.',
    },
    {
      alert: 'ClockSlewFast',
      comment: "Held like ClockStep. A slew's uptime is that of its latest moment, so the hold runs from its end.",
      expr: `
        ${held(size)} and topk without (slot) (1,
          abs(${held(size, 'kind="slew"')}) >= ${thresholds.clock_slew}
          and ${afterBoot}
          unless ${known(uptime)}
        )`,
      labels: { slot: '' },
      summary: "A host's clock was driven fast or slow, without a step.",
      description: `The clock of {{ $labels.host }} was slewed by ${SIZE}. Its monotonic clock, and every timeout, moved as much.`,
      action: 'Find why the time daemon had so much to correct.',
    },
    {
      ...FROZEN,
      comment: 'A suspend that the kernel reports, or a freeze that NTP servers show. Held like ClockStep.',
      expr: `
        max without (slot) (
          ${held(size, 'kind=~"freeze|suspend"')} >= ${thresholds.clock_freeze}
          unless ${known(uptime)}
        )`,
      description: `{{ $labels.host }} was {{ if eq $labels.kind "suspend" }}suspended{{ else }}frozen{{ end }} for ${SIZE}. Its leases and timeouts ran that much too long.`,
    },
    frozenBetweenScrapes(context),
  ];
}

function frozenBetweenScrapes({ series, scoped, thresholds }: Context): ClockAlert {
  const uptime = series(daemonMetrics.uptime);
  const boot = `0.9998 * timestamp(${uptime}) - ${uptime}`;
  // The slope of 7 minutes of uptime, with the shortest freeze anywhere but in its first or last minute.
  const slowRate = Number((1 - thresholds.clock_freeze / 625).toFixed(6));
  return {
    ...FROZEN,
    comment: `
      A frozen host's uptime falls behind the scrapes, so it seems to have booted later than it did 4 minutes ago.
      0.9998 allows for drift. A slew loses uptime too. If most hosts lose it at once, Prometheus's own clock jumped.`,
    expr: `
      ${boot} - last_over_time((
        ${boot} + ignoring (epoch) group_left ${series('scrape_duration_seconds')}
      )[1h:2m] offset 4m) >= ${thresholds.clock_freeze}
      unless on (instance) ${series(metrics.eventAge, 'kind=~"slew|freeze"')} < 420
      unless on (${scoped()}) count by (${scoped()}) (deriv(${uptime}[7m]) < ${slowRate}) > 1
        > count by (${scoped()}) (${uptime}) / 2`,
    // Long enough for every target to be scraped, which shows whether most of them lost uptime.
    for: '2m',
    keepFiringFor: promDuration(Math.max(60, thresholds.clock_event_hold - 240)),
    labels: { kind: 'freeze', epoch: '' },
    description: `The host of {{ $labels.instance }} lost ${SIZE} against Prometheus's clock, as when a VM is paused. Its leases and timeouts ran that much too long.`,
  };
}

function stateAlerts(context: Context): ClockAlert[] {
  const { series, thresholds } = context;
  const offset = series(metrics.offset);
  const lasting = promDuration(thresholds.clock_state_for);
  return [
    {
      ...OFFSET_HIGH,
      comment: 'The offset must be high even at the near end of its error bound. The join adds the host.',
      expr: `
        (${offset} and abs(${offset}) > ${series(metrics.errorBound)} + ${thresholds.clock_offset})
        ${addHost(context)}`,
      for: promDuration(thresholds.clock_offset_for),
      description: `The clock of {{ $labels.host }} is ${BEHIND_OR_AHEAD}: its offset is ${SIZE}.`,
      action: 'Check that its time daemon runs and reaches its servers.',
    },
    {
      alert: 'ClockNotSynchronised',
      comment: 'The series is absent where no time daemon was ever seen, since a hypervisor may keep that clock.',
      expr: `
        (${series(metrics.synchronised)} == 0)
        ${addHost(context)}`,
      for: lasting,
      summary: "Nothing keeps a host's clock to a reference.",
      description: 'The time daemon of {{ $labels.host }} has stopped, or has no server that it can use.',
      action: 'Check that it runs and reaches its servers.',
    },
    {
      alert: 'ClockSourcesDisagree',
      comment: 'With no majority there is no offset, and ClockOffsetHigh would be silent however wrong the clock is.',
      expr: `
        (${series(metrics.sources, 'state="no_majority"')} > 0)
        ${addHost(context, 'state')}`,
      labels: { state: '' },
      for: lasting,
      summary: "A host's time sources have no majority, so its offset is unknown.",
      description:
        'No majority of the {{ $value }} time sources of {{ $labels.host }} agrees, so ClockOffsetHigh cannot fire.',
      action: 'Compare their offsets, and mend or remove the wrong one.',
    },
    {
      alert: 'ClockFalseticker',
      comment: "The daemon leaves this source out of its verdict. The value is the source's own offset.",
      expr: `
        (${series(metrics.ntpOffset)} and ignoring (state) ${series(metrics.ntpState, 'state="falseticker"')})
        ${addHost(context, 'source')}`,
      for: lasting,
      summary: 'A time source contradicts the majority.',
      description: `On {{ $labels.host }}, {{ $labels.source }} gives an offset of ${SIZE}, which the other sources rule out.`,
      action: "Check that source's own synchronisation.",
    },
  ];
}

/** A host's wall clock is read between the scrape's timestamp and its end, which compares it with Prometheus's. */
function fleetAlerts({ series, scoped, thresholds }: Context): ClockAlert[] {
  const wall = series(metrics.wall);
  const offset = series(metrics.offset);
  const bound = series(metrics.errorBound);
  const scrape = series('scrape_duration_seconds');
  const by = `by (${scoped()})`;
  const lasting = promDuration(thresholds.clock_state_for);
  const limit = thresholds.clock_prometheus_offset;
  return [
    {
      alert: 'ClockSpreadHigh',
      comment: `
        The least that the fastest and the slowest clock can be apart: by the scrapes, which needs no time source,
        or by the hosts' own offsets, which also works for pushed metrics.`,
      expr: `
        max ${by} (${wall} - timestamp(${wall}) - ${scrape})
          - min ${by} (${wall} - timestamp(${wall}) and ${scrape}) > ${thresholds.clock_spread}
        or max ${by} (${offset} - ${bound})
          - min ${by} (${offset} + ${bound}) > ${thresholds.clock_spread}`,
      for: lasting,
      summary: 'The clocks of two hosts are far apart.',
      description: `The fastest and the slowest clock are at least ${SIZE} apart.`,
      action: 'Find the two hosts, and check which servers they follow.',
    },
    {
      alert: 'PrometheusClockWrong',
      comment: `
        A host's clock plus its offset is true time. The value is the share of hosts by which Prometheus is provably
        ahead of that, or, negated, behind it.`,
      expr: `
        avg ${by} (
          timestamp(${wall}) - ${wall}
          - ${offset} - ${bound} > bool ${limit}
        ) > 0.5
        or -avg ${by} (
          timestamp(${wall}) + ${scrape} - ${wall}
          - ${offset} + ${bound} < bool -${limit}
        ) < -0.5`,
      for: lasting,
      summary: "Prometheus's own clock is wrong.",
      description: `By most hosts' references, Prometheus's clock is more than ${promDuration(limit)} {{ if gt $value 0.0 }}ahead{{ else }}behind{{ end }}.`,
      action: "Check the time daemon on Prometheus's host.",
    },
  ];
}

/** For the clocks that a daemon reads in members' replies. The host's own daemon knows better, if it has one. */
function remoteAlerts(context: Context): ClockAlert[] {
  const { series, scoped, thresholds } = context;
  const { held, known } = eventSelectors(context);
  const host = scoped('host');
  const { remoteStep: step, eventAge } = metrics;
  const offset = series(metrics.remoteOffset);
  // Twice the hold, so that this alert does not outlast the host's own.
  const toldByHost = (matcher: string) => `${series(eventAge, matcher)} < ${2 * thresholds.clock_event_hold}`;
  // Time for the host's own daemon to be scraped.
  const waits = { for: '1m', labels: { kind: 'step', direction: '' } };
  return [
    {
      ...STEP_ON_LEADER,
      ...waits,
      comment: "A step seen in a member's replies: one alert for the host, and none if a daemon there reports it.",
      expr: `
        min by (${host}) (${byOurHost(`
          ${held(step, 'led="true"')} <= -${thresholds.clock_step_critical}
          unless ${known(step)}`)})
        unless on (${host}) ${byOurHost(toldByHost('led="true"'))}`,
    },
    {
      ...STEP,
      ...waits,
      comment: 'As above, for every other step. It is measured on uptime, so a step of the observer does not count.',
      expr: `
        topk by (${host}) (1, max by (${host}, direction) (${byOurHost(`
          abs(${held(step)}) >= ${thresholds.clock_step}
          unless ${known(step)}
          unless ${held(step, 'led="true"')} <= -${thresholds.clock_step_critical}`)}))
        unless on (${host}) ${toldByHost('kind="step"')}`,
      description: `The clock of {{ $labels.host }} jumped {{ $labels.direction }} by ${SIZE}, as seen in the replies of a member there.`,
    },
    {
      ...OFFSET_HIGH,
      comment: `
        A clock seen in a member's replies, with the observer's own error taken out: one alert for the host,
        and none if a daemon there measures its offset.`,
      expr: `
        avg by (${host}) (${byOurHost(`
          ${offset} and abs(${offset}) > ${thresholds.clock_offset}`)})
        unless on (${host}) ${byOurHost(`
          ${series(daemonMetrics.hostInfo)} and ignoring (${HOST}) ${series(metrics.offset)}`)}`,
      for: promDuration(thresholds.clock_offset_for),
      // It changes no alert, but without it promtool takes this rule for a copy of the other of its name.
      labels: { reference: '' },
      description: `Compared with other clocks by way of members' replies, that of {{ $labels.host }} is ${BEHIND_OR_AHEAD}: its offset is ${SIZE} or worse.`,
      action: 'Check its time daemon. If that is right, check the one on the host that watches it.',
    },
  ];
}

const group = (name: string, alerts: ClockAlert[]) => ({
  name,
  rules: alerts.map((alert): AlertRule => ({ severity: 'warning', dashboard: 'clock', ...alert })),
});

export const clockRules = ruleArea({
  thresholds,
  groups: (context) => [
    group('skewwatch-clock-events', eventAlerts(context)),
    group('skewwatch-clock-state', [...stateAlerts(context), ...fleetAlerts(context)]),
    group('skewwatch-clock-remote', remoteAlerts(context)),
  ],
});
