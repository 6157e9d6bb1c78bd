import { clockMetrics } from '../../clock/metrics.ts';
import { daemonMetrics } from '../../core/daemon-metrics.ts';
import { byOurHost, HOST, promDuration, type Rule, type RuleContext } from '../../core/rule.ts';
import { leaderMetrics as metrics } from '../metrics.ts';
import { evidence } from '../trackers/evidence.ts';
import { recorded } from './names.ts';

const { takeoversSeen, takeovers, clockSkew } = recorded;

type Thresholds = 'split_brain_hold' | 'flapping_takeovers' | 'store_conflict_for' | 'lease_margin_share';

/** The least skew between two members' clocks that the measurements prove. */
function skewExpression({ series, scoped }: RuleContext): string {
  const election = scoped('election');
  const margin = series(metrics.leaseMargin);
  const [low, high] = ['-', '+'].map((sign) => {
    const observer = `(${series(clockMetrics.offset)} ${sign} ${series(clockMetrics.errorBound)})`;
    const read = `(${series(metrics.clockOffset)} ${sign} ${series(metrics.clockErrorBound)} and ignoring (member) ${margin})`;
    const host = `max by (${scoped('host')}) (
      (${byOurHost(series(daemonMetrics.hostInfo))} or ${series(daemonMetrics.hostInfo)}) * ignoring (${HOST}) group_left () ${observer})`;
    const againstReference = `max by (${scoped('election', 'member')}) (${read} + ignoring (election, member) group_left () ${observer})
      or max by (${scoped('election', 'member')}) (
      (${byOurHost(series(metrics.memberInfo))} and on (${election}) ${margin}) * on (${scoped('host')}) group_left () ${host})`;
    return { read, againstReference };
  });
  return `clamp_min(max by (${election}) (
    max by (${election}) (${low?.againstReference}) - min by (${election}) (${high?.againstReference})
    or max without (member) ${low?.read} - min without (member) ${high?.read}
    ), 0)`;
}

/** Trouble short of a proven split brain. */
export function healthRules(context: RuleContext<Thresholds>): Rule[] {
  const { series, scoped, thresholds } = context;
  const election = scoped('election');
  const member = scoped('election', 'member');
  return [
    // Kept while a daemon is down, so that the takeovers during a partition are counted when it heals.
    {
      record: takeoversSeen,
      expr: `${series(metrics.tenures)} or ${takeoversSeen} and ignoring (election, member) ${series('up')} == 0`,
    },
    {
      record: takeovers,
      expr: `sum by (${election}) (max by (${member}) (${takeoversSeen} - ${takeoversSeen} offset 1ms > 0 unless ${series(metrics.alias)}))`,
    },
    {
      alert: 'LeaderFlapping',
      expr: `sum_over_time(${takeovers}[10m]) > ${thresholds.flapping_takeovers} unless on (${election}) ${series(metrics.normallyFree)}
        or max_over_time(${takeovers}[10m]) > ${evidence.handovers}`,
      severity: 'warning',
      summary: 'The lead changes hands again and again.',
      description: `The lead of election {{ $labels.election }} changed hands {{ $value }} times in 10 minutes. Past ${evidence.handovers} between two scrapes, evidence of an overlap can be lost to Prometheus.`,
      action: 'Run `skewwatch report` for this election; the journals have every tenure.',
      dashboard: 'leaders',
    },
    {
      alert: 'StaleLeader',
      expr: `min by (${member}) (${series(metrics.staleAge)}) < ${thresholds.split_brain_hold}`,
      severity: 'warning',
      summary: "A member claimed the lead while the election's store named another.",
      description:
        'In election {{ $labels.election }}, {{ $labels.member }} claimed the lead {{ humanizeDuration $value }} ago while the store named another holder.',
      action: 'Run `skewwatch check`; if it still claims, stop or fence it.',
      dashboard: 'leaders',
    },
    {
      alert: 'StoreConflict',
      expr: `max by (${election}) (count without (holder) (${series(metrics.storeHolder)})) > 1`,
      for: promDuration(thresholds.store_conflict_for),
      severity: 'warning',
      summary: "An election's store names more than one holder.",
      description: 'The store of election {{ $labels.election }} names {{ $value }} holders at once.',
      action: 'Run `skewwatch check` to see them beside the claims.',
      dashboard: 'leaders',
    },
    { record: clockSkew, expr: skewExpression(context) },
    {
      alert: 'LeaseMarginLow',
      expr: `${clockSkew} > ${thresholds.lease_margin_share} * min by (${election}) (${series(metrics.leaseMargin)})`,
      for: '1m',
      severity: 'warning',
      summary: "The skew between members' clocks has used up most of the lease's margin.",
      description:
        'The clocks of two members of election {{ $labels.election }} are at least {{ humanizeDuration $value }} apart, near or past its lease_margin.',
      action:
        'Run `skewwatch check` on each host, and slew the wrong clock back; do not step it while its member leads.',
      dashboard: 'clock',
    },
  ];
}
