import * as model from '@grafana/grafana-foundation-sdk/dashboard';
import { daemonMetrics } from '../../../src/core/daemon-metrics.ts';
import type { Dashboard } from '../../../src/core/rule.ts';
import { verdictMetrics } from '../../../src/fleet/metrics.ts';
import { ttlMetrics } from '../../../src/ttl/metrics.ts';
import { DATASOURCE } from './panels.ts';
import { series } from './promql.ts';

const TAG = 'skewwatch';

/** There is no filter by member or instance, and `host` never filters an election: either could hide a second leader. */
const FILTERS = {
  cluster: daemonMetrics.hostInfo.name,
  host: series(daemonMetrics.hostInfo),
  election: verdictMetrics.judgedMembers.name,
  store: series(ttlMetrics.storeInfo),
};

const filter = (name: keyof typeof FILTERS, from: string = FILTERS[name]) =>
  new model.QueryVariableBuilder(name)
    .label(name.replace(/^./, (first) => first.toUpperCase()))
    .datasource(DATASOURCE)
    .query(`label_values(${from}, ${name})`)
    .refresh(model.VariableRefresh.OnTimeRangeChanged)
    .sort(model.VariableSort.NaturalAsc)
    .multi(true)
    .includeAll(true)
    .allValue('.*')
    .current({ text: 'All', value: '$__all' });

/** With no `current`, Grafana opens on the first source by name. Exactly this text and value mean its default one. */
const dataSource = () =>
  new model.DatasourceVariableBuilder('datasource')
    .label('Data source')
    .type('prometheus')
    .current({ text: 'default', value: 'default' });

/** The SDK puts every link and annotation switch into a closed menu, and has no way to unset that. */
const outOfMenu = (key: string, value: unknown) =>
  key === 'placement' && value === model.DashboardLinkPlacement.InControlsMenu ? undefined : value;

/** A mark on every graph. With `exact`, the query's value is the moment in Unix milliseconds. */
export function annotation(options: { name: string; expr: string; title: string; color: string; exact?: boolean }) {
  return new model.AnnotationQueryBuilder()
    .name(options.name)
    .datasource(DATASOURCE)
    .enable(true)
    .iconColor(options.color)
    .expr(options.expr)
    .step('15s')
    .titleFormat(options.title)
    .useValueForTime(options.exact ?? false);
}

interface Options {
  name: Dashboard;
  title: string;
  question: string;
  filters: Exclude<keyof typeof FILTERS, 'cluster'>[];
  /** The metric that lists the clusters, for a dashboard that needs no daemon. */
  clustersFrom?: string;
  annotations?: model.AnnotationQueryBuilder[];
  /** From left to right, and from the top down. */
  panels: { build(): model.Panel }[];
  /** A review of the past needs no refresh. */
  live?: boolean;
}

export function dashboard({
  name,
  title,
  question,
  filters,
  clustersFrom,
  annotations = [],
  panels,
  live = true,
}: Options) {
  const builder = new model.DashboardBuilder(`skewwatch / ${title}`)
    .uid(`skewwatch-${name}`)
    .description(question)
    .tags([TAG])
    .readonly()
    .timezone('utc')
    .time({ from: 'now-1h', to: 'now' })
    .refresh(live ? '1m' : '')
    .tooltip(model.DashboardCursorSync.Crosshair)
    .link(
      new model.DashboardLinkBuilder('skewwatch')
        .type(model.DashboardLinkType.Dashboards)
        .tags([TAG])
        .includeVars(true)
        .keepTime(true),
    )
    .withVariable(dataSource())
    .annotations(annotations);
  builder.withVariable(filter('cluster', clustersFrom));
  for (const name of filters) builder.withVariable(filter(name));
  for (const [index, panel] of panels.entries())
    builder.withPanel({ build: () => ({ ...panel.build(), id: index + 1 }) });
  // Panels are shared between dashboards. A filter that this one does not offer lets everything through.
  const offered = (name: string) => filters.some((filter) => filter === name);
  const text = JSON.stringify(builder.build(), outOfMenu);
  return JSON.parse(
    text.replace(/\$(host|election|store)\b/g, (all, name) => (offered(name) ? all : '.*')),
  ) as model.Dashboard;
}
