import { nodeMetrics } from '../../src/systems/prometheus/node-exporter.ts';
import { dashboard } from './parts/dashboard.ts';
import { graph, stat } from './parts/panels.ts';
import { before, countOf, per, series, throughout, where } from './parts/promql.ts';

const LEGEND = '{{cluster}} {{instance}}';
const MOST_LINES = 10;

const time = series(nodeMetrics.time);
const bootTime = series(nodeMetrics.bootTime);
const synchronised = series(nodeMetrics.synchronised);
const ahead = per('instance', `${time} - timestamp(${time})`);
const alerting = series('ALERTS', 'alertname="NodeClockStep"', 'alertstate="firing"');
/** The alert needs the rules, and leaves out hosts with a daemon. A reboot moves the boot time too. */
const steppedOfLate = `abs(${bootTime} - ${bootTime} offset 15m) > 1 and ${time} - ${bootTime} > 900`;
const moved = `(${bootTime} - ${before(bootTime)} != 0)`;
const notRebooted = `${time} - ${bootTime} > ${before(time)} - ${before(bootTime)} - 1`;
const steps = per('instance', `${moved} and ${notRebooted}`);

export const nodeExporterDashboard = dashboard({
  name: 'node-exporter',
  title: 'Clocks from node_exporter',
  question: 'Which clocks jumped, on hosts that run only node_exporter?',
  clustersFrom: nodeMetrics.time,
  filters: [],
  panels: [
    stat({
      title: 'Hosts stepped',
      description: 'Hosts with a step of 2 s or more in the last 15 minutes, or for which NodeClockStep fires.',
      width: 6,
      expr: countOf('instance', `${alerting} or ${steppedOfLate}`, time),
      levels: ['green', [1, 'orange']],
      empty: 'No node_exporter',
    }),
    stat({
      title: 'Spread',
      description: 'The fastest clock minus the slowest. A slow scrape adds to it.',
      width: 6,
      expr: `max(${ahead}) - min(${ahead})`,
      unit: 's',
      levels: ['green', [1, 'orange']],
      empty: 'No node_exporter',
    }),
    stat({
      title: 'Not synchronised',
      description: 'Hosts whose kernel says that no time daemon keeps its clock.',
      width: 6,
      expr: countOf('instance', `${synchronised} == 0`, synchronised),
      levels: ['green', [1, 'orange']],
      empty: 'Unknown',
    }),
    stat({
      title: 'Hosts',
      description: 'The node_exporters that answer now.',
      width: 6,
      expr: `count(${per('instance', time)})`,
      levels: ['text'],
      empty: 'No node_exporter',
    }),
    graph({
      title: 'Clock steps',
      description:
        "A dot for each change of a host's boot time, other than by a reboot. It is in whole seconds, so a dot at 1 s can be a far smaller step. Below zero is backward.",
      lines: [{ expr: steps, legend: LEGEND }],
      events: true,
      empty: 'No clock stepped',
    }),
    graph({
      title: 'Ahead of Prometheus',
      description:
        "The hosts that strayed furthest from Prometheus's clock. A spike is a slow scrape. If all lines move together, Prometheus's own clock moved.",
      lines: [
        {
          expr: where(ahead, 'instance', `topk(${MOST_LINES}, ${throughout('max', `abs(${ahead})`)})`),
          legend: LEGEND,
        },
      ],
      empty: 'No node_exporter',
    }),
  ],
});
