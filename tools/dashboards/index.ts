import { clockDashboard } from './clock.ts';
import { incidentDashboard } from './incident.ts';
import { leadersDashboard } from './leaders.ts';
import { nodeExporterDashboard } from './node-exporter.ts';
import { overviewDashboard } from './overview.ts';
import { ttlDashboard } from './ttl.ts';

const dashboards = [
  overviewDashboard,
  clockDashboard,
  leadersDashboard,
  ttlDashboard,
  incidentDashboard,
  nodeExporterDashboard,
];

/** The text of each file in dashboards/, by its name. */
export const dashboardFiles = (): Record<string, string> =>
  Object.fromEntries(
    dashboards.map((dashboard) => [`${dashboard.uid}.json`, `${JSON.stringify(dashboard, null, 2)}\n`]),
  );
