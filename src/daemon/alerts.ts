import { daemonMetrics as metrics } from '../core/daemon-metrics.ts';
import { HOST, promDuration, ruleArea } from '../core/rule.ts';
import { journalMetrics } from '../journal/metrics.ts';

const WATCHING = 'probe=~"claim|store|discovery|agent"';

/** Alerts for skewwatch itself being down or blind. */
export const daemonRules = ruleArea({
  thresholds: {
    daemon_down_for: { default: 120, unit: 'seconds', help: 'How long a daemon may fail its scrapes.' },
    probe_failing_for: {
      default: 300,
      unit: 'seconds',
      help: "How long a member, a store, a discovery or a hub's agent may give no answer.",
    },
  },
  groups: ({ series, thresholds }) => {
    const down = (seenWithin: string) =>
      `last_over_time(${series(metrics.hostInfo)}[${seenWithin}]) and ignoring (${HOST}) ${series('up')} == 0`;
    const withHost = (expr: string) => `(${expr})\n* ignoring (${HOST}) group_right () ${series(metrics.hostInfo)}`;
    return [
      {
        name: 'skewwatch-daemon',
        rules: [
          {
            alert: 'SkewwatchDown',
            comment:
              'The rules need no job name: a target is ours if it has exported skewwatch_daemon_info in the last day.',
            expr: down('1d'),
            for: promDuration(thresholds.daemon_down_for),
            severity: 'warning',
            summary: 'A skewwatch daemon cannot be scraped.',
            description:
              'The daemon on {{ $labels.host }} ({{ $labels.instance }}) cannot be scraped, so its clock, members and stores are unwatched.',
            action: 'Check that it runs and that Prometheus can reach it.',
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchAbsent',
            comment:
              'With no daemon at all, every other rule is silent. For its first hour, an outage is left to SkewwatchDown.',
            expr: `
              absent(
                ${series(metrics.hostInfo)}
                or ${down('1h')}
              )`,
            for: '5m',
            severity: 'warning',
            summary: 'Prometheus knows no skewwatch daemon.',
            description: 'The rules are loaded, but no target exports skewwatch metrics, so nothing can alert.',
            action:
              "Check Prometheus's targets page and scrape config, and that the rules and the daemons are of one release.",
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchBlind',
            comment: 'A probe that rarely runs has an old answer too, so its last run must also have failed.',
            expr: `
              ${series(metrics.probeAge, WATCHING)} > ${thresholds.probe_failing_for}
              and ${series(metrics.probeSuccess, WATCHING)} == 0`,
            severity: 'warning',
            routed: true,
            summary: "A member, a store, a discovery or a hub's agent gives no answer.",
            description:
              'The {{ $labels.probe }} probe of {{ $labels.target }} has had no answer for {{ humanizeDuration $value }}.',
            action: 'Run `skewwatch check` on {{ $labels.instance }}; it names the reason.',
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchReloadFailed',
            comment: 'The daemon works now, but would not come up after a restart. The join adds its host.',
            expr: withHost(`${series(metrics.reloadSuccess)} == 0`),
            severity: 'warning',
            summary: 'A daemon refused its new config and runs on the old one.',
            description: 'The daemon on {{ $labels.host }} refused its config, and would not start with it.',
            action: 'Run `skewwatch --config.check` with that file; it names the line.',
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchJournalUnwritable',
            comment: 'Alerts still work, but the evidence would not outlast a restart. The join adds the host.',
            expr: withHost(`${series(journalMetrics.writable)} == 0`),
            for: '1m',
            severity: 'warning',
            summary: 'A daemon cannot write its journal.',
            description:
              'The daemon on {{ $labels.host }} cannot write its journal. Metrics go on, but the evidence for a review is not kept.',
            action: 'Check the free space and the permissions of its --storage.path.',
            dashboard: 'overview',
          },
        ],
      },
    ];
  },
});
