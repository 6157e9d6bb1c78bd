import { dashboards, queriesOf, runQuery } from '../test/rig/dashboard-queries.ts';
import { startFleetHistory } from '../test/rig/fleet-history.ts';
import { prometheus } from '../test/rig/prometheus.ts';

export const needs = [prometheus];

/** Each dashboard's queries, one after another, over an hour of 15 s scrapes with every filter at "All". */
export async function run() {
  const rows = [];
  for (const hosts of [100, 1000]) {
    const fleet = await startFleetHistory(hosts);
    for (const [dashboard, model] of Object.entries(dashboards)) {
      // The generated fleet runs no node_exporter.
      if (dashboard === 'node-exporter') continue;
      const times = [];
      for (const query of queriesOf(model)) {
        const started = performance.now();
        await runQuery(fleet, query, fleet.view);
        times.push({ title: query.title, ms: Math.round(performance.now() - started) });
      }
      const [slowest] = times.toSorted((a, b) => b.ms - a.ms);
      const total = times.reduce((sum, { ms }) => sum + ms, 0);
      rows.push({
        hosts,
        dashboard,
        queries: times.length,
        'all ms': total,
        'slowest ms': slowest.ms,
        slowest: slowest.title,
      });
    }
    await fleet.stop();
  }
  return rows;
}
