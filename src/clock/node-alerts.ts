import { daemonMetrics } from '../core/daemon-metrics.ts';
import { ruleArea } from '../core/rule.ts';
import { nodeMetrics } from '../systems/prometheus/node-exporter.ts';

/** The user's selector picks skewwatch's targets, so it does not apply to node_exporter's series. */
const { time, bootTime, uname } = nodeMetrics;

/** For hosts that run only node_exporter. */
export const nodeExporterRules = ruleArea({
  thresholds: {},
  groups: ({ series, scoped }) => [
    {
      name: 'skewwatch-node-exporter',
      rules: [
        {
          alert: 'NodeClockStep',
          comment: `
            A step moves the kernel's boot time by its size. A slow scrape or a step of Prometheus's clock does not.
            A reboot does, so the host must have been up for 10 minutes. The boot time is in whole seconds, and a tiny
            step can tip it by one, so the scrapes must confirm that. A host with a skewwatch daemon has ClockStep.`,
          expr: `
            ${bootTime} - ${bootTime} offset 5m != 0
            and ${time} - ${bootTime} > 600
            and (
              abs(${bootTime} - ${bootTime} offset 5m) > 1
              or abs(${time} - ${time} offset 5m
                - timestamp(${time}) + timestamp(${time} offset 5m)) > 0.8
            )
            unless on (${scoped('instance')}) ${uname} * on (nodename) group_left
              group by (nodename) (label_replace(${series(daemonMetrics.hostInfo)}, "nodename", "$1", "host", "(.+)"))`,
          keepFiringFor: '10m',
          severity: 'warning',
          summary: "A host's clock was stepped, as node_exporter shows.",
          description: 'The clock of {{ $labels.instance }} was stepped by {{ $value }} s, give or take a second.',
          action: "Find what set the clock in the time daemon's log, and check what this host led.",
          dashboard: 'node-exporter',
        },
      ],
    },
  ],
});
