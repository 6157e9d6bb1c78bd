import { daemonMetrics as daemon } from '../../src/core/daemon-metrics.ts';
import { dashboard } from './parts/dashboard.ts';
import { stat } from './parts/panels.ts';
import { countOf, firstOf, HOST_LABELS, overRange, per, series, withHost } from './parts/promql.ts';
import { table } from './parts/table.ts';
import { alertCount, alertTable, alertTimeline } from './topics/alerts.ts';
import { eventTable, offsetGraph, steppedHosts, worst, worstOffset } from './topics/clocks.ts';
import { leaderless } from './topics/elections.ts';
import { violators } from './topics/expiry.ts';
import { overlapTable, splitBrains } from './topics/overlaps.ts';

const seen = overRange('last', series(daemon.hostInfo));
const PROBE = 'host, probe, target';
const failing = `${series(daemon.probeAge)} and ${series(daemon.probeSuccess)} == 0`;
const ran = series(daemon.probeDuration);
const SAME_PROBE = 'job, instance, probe, target';
/** The age of an election's probe has that election's own labels too, so its host is found through its duration. */
const failingWithLabels = `${per(SAME_PROBE, `${failing} unless ${ran}`)} + on (cluster, ${SAME_PROBE}) group_right () 0 * ${withHost(ran, 'probe', 'target')}`;
const silentFor = firstOf(PROBE, withHost(failing, 'probe', 'target'), failingWithLabels);
const down = `${seen} and ignoring (${HOST_LABELS}) ${series('up')} == 0`;
const downAsProbe = `label_join(label_replace(${down}, "probe", "whole daemon", "", ""), "target", "", "instance")`;

const daemonsDown = stat({
  title: 'Daemons down',
  description: 'Daemons that reported in the time range and now fail their scrapes. What they watch is unknown.',
  expr: countOf('instance', down, seen),
  levels: ['green', [1, 'orange']],
  empty: 'No daemons',
});

const blindSpots = table({
  title: 'What cannot be seen',
  description:
    'Daemons that fail their scrapes, then probes that give no answer. `skewwatch check` on that host names the reason.',
  width: 12,
  height: 7,
  labels: PROBE.split(', '),
  columns: [
    { title: 'Rank', expr: `1e12 * ${per(PROBE, downAsProbe)} or ${silentFor}`, hidden: true },
    { title: 'Silent for', expr: silentFor, levels: ['orange'] },
  ],
  empty: 'Nothing is failing',
});

const stats = [
  alertCount('critical', seen),
  alertCount('warning', seen),
  splitBrains(),
  leaderless(),
  steppedHosts(),
  worstOffset(),
  violators(),
  daemonsDown,
];

export const overviewDashboard = dashboard({
  name: 'overview',
  title: 'Overview',
  question: 'Is anything wrong now, and where?',
  filters: [],
  panels: [
    ...stats.map((panel) => panel.span(3)),
    alertTable(),
    overlapTable({ width: 12, height: 7 }),
    eventTable({ width: 12, height: 7 }),
    offsetGraph(worst(5), { width: 12, height: 7 }),
    blindSpots,
    alertTimeline(),
  ],
});
