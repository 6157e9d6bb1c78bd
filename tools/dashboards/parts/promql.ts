import { daemonMetrics } from '../../../src/core/daemon-metrics.ts';
import type { Metric } from '../../../src/core/metric.ts';
import { CLUSTER_PREFIX } from '../../../src/fleet/metrics.ts';

/** A selector within the chosen clusters. "All" also matches series that have no `cluster` label. */
export const series = (metric: Metric | string, ...matchers: string[]) =>
  `${typeof metric === 'string' ? metric : metric.name}{${['cluster=~"$cluster"', ...matchers].join(', ')}}`;

const scoped = (labels: string) => (labels ? `cluster, ${labels}` : 'cluster');

/** One series for each value of the labels, however many daemons or Prometheus replicas report it. */
export const per = (labels: string, expr: string, pick = 'max') => `${pick} by (${scoped(labels)}) (${expr})`;

/**
 * Like `per`, for a daemon's verdicts. A hub may judge other clusters than the one it runs in, and names them in a label
 * of its own. That label becomes `cluster` here. `read` turns a selector into the value wanted.
 */
export function judged(
  labels: string,
  metric: Metric,
  matchers: string[],
  read: (selector: string) => string = String,
) {
  const theirs = `${CLUSTER_PREFIX}cluster`;
  const remote = `${metric.name}{${[`${theirs}=~"$cluster"`, `${theirs}!=""`, ...matchers].join(', ')}}`;
  const renamed = `label_replace(max by (${theirs}, ${labels}) (${read(remote)}), "cluster", "$1", "${theirs}", "(.+)")`;
  return per(labels, `${renamed} or ${read(series(metric, `${theirs}=""`, ...matchers))}`);
}

/** The first of the expressions that has a value for those labels. */
export const firstOf = (labels: string, ...exprs: string[]) => exprs.map((expr) => per(labels, expr)).join(' or ');

/** Keeps what matches `filter` in those labels. */
export const where = (expr: string, labels: string, filter: string) =>
  `(${expr}) and on (${scoped(labels)}) (${filter})`;

/** A graph's point stands for all the scrapes since the point before, so zooming out loses no short event. */
export const held = (selector: string) => `(max_over_time(${selector}[$__interval]) or ${selector})`;

/** One value for the dashboard's whole time range, the same at every point of a graph. */
export const overRange = (pick: string, selector: string) => `${pick}_over_time(${selector}[$__range] @ end())`;

/** Like `overRange`, for any expression. The second part covers what began after the range's last whole step. */
export const throughout = (pick: string, expr: string) =>
  `(${pick}_over_time((${expr})[$__range:$__interval] @ end()) or last_over_time((${expr})[1s:1s] @ end()))`;

/** Turns an age into Unix seconds on Prometheus's time axis, whatever the daemon's wall clock reads. */
export const moment = (age: string) => `(timestamp(${age}) - ${age})`;

/** Each series' greatest distance from zero in the time range. */
export function furthest(selector: string): string {
  const [highest, lowest] = ['max', 'min'].map((pick) => `abs(${overRange(pick, selector)})`);
  return `${highest} >= ${lowest} or ${lowest}`;
}

/** That distance, for each value of the labels. */
export const reach = (labels: string, selector: string, decorate = (expr: string) => expr) =>
  per(labels, decorate(furthest(selector)));

/** The value as of the graph's previous point. It reaches back over failed scrapes, so a gap repeats no event. */
export const before = (selector: string) => `last_over_time(${selector}[10m] offset $__interval)`;

/** The series that are new, or have changed, since the graph's previous point. */
export const changed = (selector: string) => `(${selector} unless ${selector} == ${before(selector)})`;

/** The counters that have risen since the graph's previous point. */
export const rose = (selector: string) => `(${selector} > ${before(selector)})`;

/** The same series, all with one value. */
export const constant = (expr: string, value: number) => `(${expr}) * 0 + ${value}`;

/** How many are in trouble: 0 if none is, but absent if nothing is watched. */
export const countOf = (labels: string, troubled: string, watched: string) =>
  `count(${per(labels, troubled)}) or 0 * count(${watched})`;

/** Where a target has a `host` label of its own, Prometheus renames ours. */
export const HOST_LABELS = 'host, exported_host';

/** Adds the daemon's `host`, and keeps the chosen hosts. `own` are the labels that the expression has beyond a target's. */
export function withHost(expr: string, ...own: string[]): string {
  // Over the whole range, so that a host that has died keeps its history. A daemon may have been renamed in it.
  const hosts = `topk without (${HOST_LABELS}) (1, ${overRange('last', series(daemonMetrics.hostInfo, 'host=~"$host"'))})`;
  return `(${expr}) * ignoring (${[HOST_LABELS, ...own].join(', ')}) group_left (host) ${hosts}`;
}

/** A daemon's uptimes as Unix milliseconds on Prometheus's time axis, whatever its wall clock reads. */
export function toUnixMs(uptimes: string, ...own: string[]): string {
  const uptime = series(daemonMetrics.uptime);
  const boot = `max without (epoch) (timestamp(${uptime}) - ${uptime})`;
  return `1000 * ((${uptimes}) + ignoring (${own.join(', ')}) group_left () ${boot})`;
}
