import { daemonMetrics } from '../../core/daemon-metrics.ts';
import { type AlertRule, byOurHost, HOST, ofOneBoot, promDuration, type Rule } from '../../core/rule.ts';
import { leaderMetrics } from '../../election/metrics.ts';
import { clockMetrics } from '../metrics.ts';
import { type ClockRuleContext, withHost } from './common.ts';
import { BOOT_EARLIEST, EVENT_SIZE, EVENT_TIME } from './events.ts';

const ALERTING = 'skewwatch:clock_event_alerting_seconds';
const LAST_LED = 'skewwatch:clock_host_last_led_timestamp_seconds';
const ON_LEADER = 'skewwatch:clock_step_on_leader_seconds';

/** The longest scrape interval: a lead that was last seen this long before a step may have lasted until it. */
const LEAD_SLACK = 60;
/** A host that takes the lead later than this after a step was no leader at the step. */
const FRESH = 120;

/** The events that happened within so many seconds, or that Prometheus first saw within them. */
function within(seconds: number): string {
  const seenBefore = `${EVENT_SIZE} == last_over_time(${EVENT_SIZE}[1h] offset ${promDuration(seconds)})`;
  return `((${EVENT_TIME} > time() - ${seconds}) or (${EVENT_SIZE} unless ${seenBefore}))`;
}

/** One series for each target and kind, with the largest backward event, or else the largest forward one. */
function worst(kinds: string, least: number): string {
  const events = `${ALERTING}{kind=~"${kinds}"}`;
  return `(min without (slot) (${events} <= -${least}) or max without (slot) (${events} >= ${least}))`;
}

function recordings({ series, scoped, thresholds }: ClockRuleContext): Rule[] {
  const uptime = series(clockMetrics.eventUptime, 'kind=~"step|slew"');
  const leads = `${series(leaderMetrics.memberInfo)} and ignoring (${HOST}) (${series(leaderMetrics.isLeader)} == 1)`;
  const led = (time: string) => `(${time} - ${LEAD_SLACK} <= on (${scoped('host')}) group_left () ${LAST_LED})`;
  return [
    {
      record: ALERTING,
      expr: `
        (${EVENT_SIZE} and ${within(thresholds.clock_event_hold)})
        unless ignoring (${HOST}) (last_over_time(${uptime}[1h]) < ${thresholds.clock_boot_grace})`,
    },
    {
      record: LAST_LED,
      expr: `
        max by (${scoped('host')}) (
        ${byOurHost(`(${leads}) * time()`)})`,
    },
    {
      record: ON_LEADER,
      expr: `
        (${ALERTING}{kind="step"} <= -${thresholds.clock_step_critical})
        and
        (${ON_LEADER} or (${within(FRESH)}
        and ignoring (host) (${led(EVENT_TIME)} or ${led(byOurHost(EVENT_TIME))})))`,
    },
  ];
}

export function eventAlerts(context: ClockRuleContext): Rule[] {
  const { series, thresholds } = context;
  const size = '{{ $value | humanizeDuration }}';
  const step = { alert: 'ClockStep', summary: "A host's clock was stepped.", dashboard: 'clock' } as const;
  const sinceBoot = `${ofOneBoot(series(daemonMetrics.uptime))} - ignoring (epoch) ${series(clockMetrics.lastStepAge)}`;
  const alerts: AlertRule[] = [
    {
      ...step,
      expr: `min without (slot) (${ON_LEADER})`,
      severity: 'critical',
      summary: "A leader's clock was stepped backward.",
      description: `The clock of {{ $labels.host }} was stepped by ${size} while it led, so it may lead past the end of its lease.`,
      action: 'Check its elections for a second leader, then find what set the clock.',
    },
    {
      ...step,
      expr: `${worst('step|leap', thresholds.clock_step)}\nunless ignoring (slot) ${ON_LEADER}`,
      severity: 'warning',
      description: `The clock of {{ $labels.host }} was stepped by ${size}{{ if eq $labels.kind "leap" }} for a leap second{{ end }}.`,
      action: "Find what set the clock in the time daemon's log.",
    },
    {
      alert: 'ClockStepsRepeated',
      expr: withHost(
        context,
        `${series(clockMetrics.recentSteps)} >= ${thresholds.clock_repeated_steps} and (${sinceBoot} >= ${thresholds.clock_boot_grace})`,
      ),
      severity: 'warning',
      summary: "A host's clock is stepped again and again.",
      description: 'The clock of {{ $labels.host }} was stepped {{ $value }} times in the last hour.',
      action: 'Look for two programs that both set it, such as a time daemon and a hypervisor agent.',
      dashboard: 'clock',
    },
    {
      alert: 'ClockSlewFast',
      expr: worst('slew', thresholds.clock_slew),
      severity: 'warning',
      summary: "A host's clock was driven fast or slow, without a step.",
      description: `The clock of {{ $labels.host }} was slewed by ${size}. Its monotonic clock, and every timeout, moved as much.`,
      action: 'Find why the time daemon had so much to correct.',
      dashboard: 'clock',
    },
    {
      alert: 'ClockFrozen',
      expr: `max without (slot) (${ALERTING}{kind=~"freeze|suspend"} >= ${thresholds.clock_freeze})`,
      // Long enough for every target to be scraped, which shows whether it was Prometheus's clock that jumped.
      for: '2m',
      severity: 'warning',
      summary: 'A host stood still while time went on.',
      description: `{{ $labels.host }} was {{ if eq $labels.kind "suspend" }}suspended{{ else }}frozen{{ end }} for ${size}. Its leases and timeouts ran that much too long.`,
      action: "Look for a migration, a snapshot or a pause in the hypervisor's log.",
      dashboard: 'clock',
    },
  ];
  return [...recordings(context), ...alerts];
}
