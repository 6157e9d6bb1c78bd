import { daemonMetrics as daemon } from '../metrics/catalogue/daemon.js';
import { dashboard } from './parts/dashboard.js';
import { stat } from './parts/panels.js';
import { countOf, overRange, per, series, withHost } from './parts/promql.js';
import { table } from './parts/table.js';
import { alertCount, alertTable, alertTimeline } from './topics/alerts.js';
import { eventTable, offsetGraph, steppedHosts, worst, worstOffset } from './topics/clocks.js';
import { leaderless, overlapTable, splitBrains } from './topics/elections.js';
import { violators } from './topics/expiry.js';

const seen = overRange('last', series(daemon.hostInfo));
const PROBE = 'host, probe, target';
const failing = `${series(daemon.probeAge)} and ${series(daemon.probeSuccess)} == 0`;

const daemonsDown = stat({
  title: 'Daemons down',
  description: 'Daemons that reported in the time range and now fail their scrapes. What they watch is unknown.',
  expr: countOf('instance', `${series('up')} == 0 and ignoring (host) ${seen}`, seen),
  levels: ['green', [1, 'orange']],
  empty: 'No daemons',
});

const blindSpots = table({
  title: 'What cannot be seen',
  description: 'Probes that give no answer now. `skewwatch check` on that host names the reason.',
  width: 12,
  height: 7,
  labels: PROBE.split(', '),
  columns: [{ title: 'Silent for', expr: per(PROBE, withHost(failing, 'probe', 'target')), levels: ['orange'] }],
  empty: 'No probe is failing',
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
