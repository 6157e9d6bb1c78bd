import { clockMetrics as clock } from '../../src/clock/metrics.ts';
import { daemonMetrics } from '../../src/core/daemon-metrics.ts';
import { dashboard } from './parts/dashboard.ts';
import { graph, stat } from './parts/panels.ts';
import { constant, countOf, firstOf, per, series, where, withHost } from './parts/promql.ts';
import { table } from './parts/table.ts';
import {
  anyOffset,
  errorBound,
  eventTable,
  HOST,
  OFFSET_LEVELS,
  OFFSET_SIGN,
  offset,
  offsetGraph,
  offsetReach,
  stepAnnotation,
  stepGraph,
  steppedHosts,
  worst,
  worstOffset,
} from './topics/clocks.ts';

const hosts = per('host', series(daemonMetrics.hostInfo, 'host=~"$host"'));
/** A daemon with `clock.daemon: none` and no NTP server, such as the chart's hub, runs neither probe. */
const seekOffset = per(
  'host',
  withHost(series(daemonMetrics.probeSuccess, 'probe=~"time_daemon|ntp"'), 'probe', 'target'),
);
const offsets = per('host', withHost(offset));
const synchronised = withHost(series(clock.synchronised));

const stats = [
  steppedHosts(),
  worstOffset(),
  stat({
    title: 'Spread',
    description: 'The clock furthest behind minus the clock furthest ahead. A lease must bear this much.',
    expr: `max(${anyOffset}) - min(${anyOffset})`,
    unit: 's',
    levels: ['green', [0.5, 'orange']],
    empty: 'Unmeasured',
  }),
  stat({
    title: 'Not synchronised',
    description: 'Hosts whose time daemon does not keep the clock to a reference.',
    expr: countOf('host', `${synchronised} == 0`, synchronised),
    levels: ['green', [1, 'orange']],
    empty: 'Unknown',
  }),
  stat({
    title: 'Offset unmeasured',
    description:
      'Hosts with no usable time source. Their steps are still seen. A daemon that was told to read none is left out.',
    expr: countOf('host', `${seekOffset} unless ${offsets}`, hosts),
    levels: ['green', [1, 'orange']],
    empty: 'No daemons',
  }),
  stat({
    title: 'Hosts',
    description: 'The chosen hosts that report now.',
    expr: `count(${hosts})`,
    levels: ['text'],
    empty: 'No daemons',
  }),
];

const ofWorstHost = (expr: string) => where(per('host', withHost(expr)), 'host', `topk(1, ${offsetReach})`);

const band = graph({
  title: 'Worst host, with its error band',
  description: `Of the hosts with a daemon. The true offset lies within the band. Choose a host to see its own. ${OFFSET_SIGN}`,
  width: 8,
  lines: [
    { expr: ofWorstHost(offset), legend: HOST, color: 'orange' },
    {
      expr: ofWorstHost(`${offset} + ${errorBound}`),
      legend: 'at most',
      color: 'blue',
      dashed: true,
      fillTo: 'at least',
    },
    { expr: ofWorstHost(`${offset} - ${errorBound}`), legend: 'at least', color: 'blue', dashed: true },
  ],
  empty: 'No offset is measured',
});

const spread = graph({
  title: "The fleet's spread",
  description: `Of the hosts with a daemon, nine in ten lie within the band. ${OFFSET_SIGN}`,
  width: 8,
  lines: [
    { expr: `max(${offsets})`, legend: 'furthest behind', color: 'orange' },
    { expr: `quantile(0.95, ${offsets})`, legend: 'p95', color: 'blue', dashed: true, fillTo: 'p5' },
    { expr: `quantile(0.5, ${offsets})`, legend: 'median', color: 'green' },
    { expr: `quantile(0.05, ${offsets})`, legend: 'p5', color: 'blue', dashed: true },
    { expr: `min(${offsets})`, legend: 'furthest ahead', color: 'purple' },
  ],
  empty: 'No offset is measured',
});

const SOURCE = 'host, source';
const bySource = (metric: typeof clock.ntpOffset) => per(SOURCE, withHost(series(metric), 'source'));
const states = (...matchers: string[]) => withHost(series(clock.ntpState, ...matchers), 'source', 'state');

const sources = table({
  title: 'Time sources',
  description: `Those left out of the verdict come first, then the largest offsets. ${OFFSET_SIGN}`,
  height: 10,
  labels: ['host', 'source', 'state'],
  columns: [
    {
      title: 'Rank',
      expr: firstOf(
        `${SOURCE}, state`,
        constant(states('state!="selected"'), 1e12),
        `${per(`${SOURCE}, state`, states())} * on (cluster, ${SOURCE}) group_left () abs(${bySource(clock.ntpOffset)})`,
      ),
      hidden: true,
    },
    { title: 'Offset', expr: bySource(clock.ntpOffset), levels: OFFSET_LEVELS },
    { title: 'Error bound', expr: bySource(clock.ntpErrorBound) },
    { title: 'Stratum', expr: bySource(clock.ntpStratum), unit: 'none' },
    { title: 'Age of sample', expr: bySource(clock.ntpAge) },
  ],
  empty: 'No time source is configured or found',
});

export const clockDashboard = dashboard({
  name: 'clock',
  title: 'Clock steps',
  question: 'Which clocks jumped, by how much, and how far off are they?',
  filters: ['host'],
  annotations: [stepAnnotation(worst(3))],
  panels: [
    ...stats,
    stepGraph(worst(10), { width: 14 }),
    eventTable({ width: 10 }),
    offsetGraph(worst(6), { width: 8 }),
    band,
    spread,
    sources,
  ],
});
