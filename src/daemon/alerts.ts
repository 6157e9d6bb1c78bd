import { daemonMetrics as metrics } from '../core/daemon-metrics.ts';
import { HOST, promDuration, ruleArea } from '../core/rule.ts';
import { journalMetrics } from '../journal/metrics.ts';

const KNOWN = 'skewwatch:daemon_known';

/** Alerts for skewwatch itself being down or blind. */
export const daemonRules = ruleArea({
  thresholds: {
    daemon_down_for: { default: 120, unit: 'seconds', help: 'How long a daemon may fail its scrapes.' },
    probe_failing_for: {
      default: 300,
      unit: 'seconds',
      help: "How long an election's member, store or discovery may give no answer.",
    },
  },
  groups: ({ series, thresholds }) => {
    const down = `${KNOWN} and ignoring (${HOST}) ${series('up')} == 0`;
    const withHost = (expr: string) => `(${expr}) * ignoring (${HOST}) group_right () ${series(metrics.hostInfo)}`;
    return [
      {
        name: 'skewwatch-daemon',
        rules: [
          // The rules need no job name, so a target is known as ours by what it has exported.
          { record: KNOWN, expr: `${series(metrics.hostInfo)} or ${down}` },
          {
            alert: 'SkewwatchDown',
            expr: down,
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
            expr: `absent(${KNOWN})`,
            for: '5m',
            severity: 'warning',
            summary: 'Prometheus knows no skewwatch daemon.',
            description: 'The rules are loaded, but no target exports skewwatch metrics, so nothing can alert.',
            action: "Check Prometheus's targets page and scrape config.",
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchBlind',
            expr: `${series(metrics.probeAge, 'probe=~"claim|store|discovery"')} > ${thresholds.probe_failing_for}
              and ${series(metrics.probeSuccess)} == 0`,
            severity: 'warning',
            summary: "An election's member, store or discovery gives no answer.",
            description:
              'The {{ $labels.probe }} probe of {{ $labels.target }} has had no answer for {{ humanizeDuration $value }}.',
            action: 'Run `skewwatch check` on {{ $labels.instance }}; it names the reason.',
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchReloadFailed',
            expr: withHost(`${series(metrics.reloadSuccess)} == 0`),
            severity: 'warning',
            summary: 'A daemon refused its new config and runs on the old one.',
            description: 'The daemon on {{ $labels.host }} refused its config, and would not start with it.',
            action: 'Run `skewwatch --config.check` with that file; it names the line.',
            dashboard: 'overview',
          },
          {
            alert: 'SkewwatchJournalUnwritable',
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
