import { FieldTextAlignment } from '@grafana/grafana-foundation-sdk/common';
import { PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import { PanelBuilder } from '@grafana/grafana-foundation-sdk/table';
import {
  type Heading,
  headed,
  type Levels,
  mappings,
  query,
  refId,
  type States,
  thresholds,
  unknownAs,
} from './panels.ts';

export interface Column {
  title: string;
  expr: string;
  unit?: string;
  states?: States;
  levels?: Levels;
  /** It only puts the rows in order. */
  hidden?: boolean;
  /** The value is a moment, and links to the incident review around it. */
  opensTimeline?: boolean;
}

const DASHBOARD_OF: Record<string, string> = { host: 'clock', election: 'leaders', store: 'ttl' };
const HEADINGS: Record<string, string> = { alertname: 'Alert', stale_member: 'Stale member', text: 'Account' };

const heading = (label: string) => HEADINGS[label] ?? label.replace(/^./, (first) => first.toUpperCase());

const KEPT = ['datasource', 'cluster'].map((variable) => `\${${variable}:queryparam}`).join('&');
const TIMELINE_MS = 10 * 60_000;

function drillDown(label: string, dashboard: string) {
  const url = `/d/skewwatch-${dashboard}?var-${label}=\${__value.raw:percentencode}&${KEPT}&\${__url_time_range}`;
  return { id: 'links', value: [{ title: `Show this ${label}`, url }] };
}

/** Grafana centres the range on `time`. */
function timelineLink() {
  const election = `var-election=\${__data.fields.Election:percentencode}`;
  const url = `/d/skewwatch-incident?${election}&${KEPT}&time=\${__value.raw}&time.window=${TIMELINE_MS}`;
  return { id: 'links', value: [{ title: 'Show the timeline around it', url }] };
}

function style({ unit = 's', states, levels, opensTimeline }: Column) {
  return [
    { id: 'unit', value: states ? 'none' : unit },
    { id: 'mappings', value: [...(states ? mappings(states) : []), unknownAs('–')] },
    ...(unit.startsWith('dateTime') ? [{ id: 'custom.width', value: 170 }] : []),
    ...(opensTimeline ? [timelineLink()] : []),
    ...(levels ? [{ id: 'thresholds', value: thresholds(levels).build() }] : []),
    ...(states || levels ? [{ id: 'custom.cellOptions', value: { type: 'color-text' } }] : []),
  ];
}

/** The state at the end of the time range, joined on `labels`. The first column's greatest values come first. */
export function table(options: Heading & { labels: string[]; columns: Column[] }) {
  const labels = ['cluster', ...options.labels];
  const valueField = (index: number) => (options.columns.length > 1 ? `Value #${refId(index)}` : 'Value');
  const columns = options.columns.map((column, index) => ({ ...column, field: valueField(index) }));
  const shown = [
    ...labels.map((label) => ({ field: label, title: heading(label) })),
    ...columns.filter((column) => !column.hidden),
  ];
  const panel = headed(new PanelBuilder(), options)
    .noValue(options.empty)
    .unit('none')
    .minWidth(70)
    .align(FieldTextAlignment.Left)
    .filterable(true)
    .thresholds(thresholds(['text']))
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'filterFieldsByName',
      options: { include: { names: shown.map(({ field }) => field) } },
    })
    .withTransformation({
      id: 'organize',
      options: {
        indexByName: Object.fromEntries(shown.map(({ field }, index) => [field, index])),
        renameByName: Object.fromEntries(shown.map(({ field, title }) => [field, title])),
      },
    });
  columns.forEach((column, index) => {
    const expr = index === 0 ? `sort_desc(${column.expr})` : column.expr;
    panel.withTarget(query(expr, index).instant().format(PromQueryFormat.Table));
    if (!column.hidden) panel.overrideByName(column.title, style(column));
  });
  for (const label of labels) {
    const dashboard = DASHBOARD_OF[label];
    panel.overrideByName(heading(label), [
      { id: 'noValue', value: '–' },
      ...(dashboard ? [drillDown(label, dashboard)] : []),
      ...(label === 'alertname' ? [{ id: 'custom.width', value: 260 }] : []),
      ...(label === 'text' ? [{ id: 'custom.wrapText', value: true }] : []),
      ...(label !== 'text' && labels.includes('text') ? [{ id: 'custom.width', value: 150 }] : []),
    ]);
  }
  return panel;
}
