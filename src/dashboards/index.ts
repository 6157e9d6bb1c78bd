import { clockDashboard } from './clock.js';
import { incidentDashboard } from './incident.js';
import { leadersDashboard } from './leaders.js';
import { overviewDashboard } from './overview.js';
import { ttlDashboard } from './ttl.js';

const dashboards = [overviewDashboard, clockDashboard, leadersDashboard, ttlDashboard, incidentDashboard];

/** The text of each file in dashboards/, by its name. */
export const dashboardFiles = (): Record<string, string> =>
  Object.fromEntries(
    dashboards.map((dashboard) => [`${dashboard.uid}.json`, `${JSON.stringify(dashboard, null, 2)}\n`]),
  );
