import { dashboardFiles } from '../../tools/dashboards/index.ts';

/** The dashboards by their short name, such as `overview`. */
export const dashboards = Object.fromEntries(
  Object.values(dashboardFiles())
    .map((text) => JSON.parse(text))
    .map((dashboard) => [dashboard.uid.replace('skewwatch-', ''), dashboard]),
);

/** Every query of a dashboard's panels and annotations. The title is that of its panel, or `annotation <name>`. */
export const queriesOf = (dashboard) => [
  ...dashboard.panels.flatMap(({ title, targets }) => targets.map((target) => ({ title, ...target }))),
  ...(dashboard.annotations.list ?? []).map(({ name, expr }) => ({ title: `annotation ${name}`, expr, refId: 'A' })),
];

/** Fills in variables as Grafana does. A filter that is not given is "All". */
export function interpolate(expr, { from, to, step, ...filters }) {
  const values = {
    __interval: `${step}s`,
    __interval_ms: step * 1000,
    __range: `${Math.round(to - from)}s`,
    __range_s: Math.round(to - from),
    __from: from * 1000,
    ...filters,
  };
  return expr.replace(/\$([a-z_]\w*)/g, (_, name) => values[name] ?? '.*');
}

/** Runs one query over a view `{ from, to, step, ...filters }`, in Unix seconds. Each series has all its values, and their times. */
export async function runQuery(prometheus, { expr, instant }, view) {
  const { from, to, step } = view;
  const query = interpolate(expr, view);
  const { result } = await (instant
    ? prometheus.api('query', { query, time: to })
    : prometheus.api('query_range', { query, start: from, end: to, step }));
  return result.map(({ metric, value, values = [value] }) => ({
    labels: metric,
    values: values.map(([, text]) => Number(text)),
    times: values.map(([time]) => time),
  }));
}
