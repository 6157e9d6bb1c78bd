import * as common from '@grafana/grafana-foundation-sdk/common';
import * as model from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus';
import { PanelBuilder as StatBuilder } from '@grafana/grafana-foundation-sdk/stat';
import { PanelBuilder as TimelineBuilder } from '@grafana/grafana-foundation-sdk/statetimeline';
import { PanelBuilder as GraphBuilder } from '@grafana/grafana-foundation-sdk/timeseries';

export const DATASOURCE = { type: 'prometheus', uid: '$datasource' };

/** Panels stacked over each other share one time axis only if their labels take the same room. */
const AXIS_WIDTH = 190;

/** An axis of seconds reaches at least this far, so that noise of microseconds looks as flat as it is. */
const CALM = 0.01;

export interface Layout {
  /** Out of 24 columns. */
  width?: number;
  height?: number;
  /** Gives a graph the left margin of a timeline. */
  aligned?: boolean;
}

export interface Heading extends Layout {
  title: string;
  description: string;
  /** What to say when there is no data. */
  empty: string;
}

/** What each value is called, and its colour. */
export type States = Record<number, [text: string, color: string]>;

export const refId = (index: number) => String.fromCharCode('A'.charCodeAt(0) + index);

export const query = (expr: string, index = 0) =>
  new DataqueryBuilder().datasource(DATASOURCE).refId(refId(index)).expr(expr);

export const mappings = (states: States): model.ValueMapping[] => [
  {
    type: model.MappingType.ValueToText,
    options: Object.fromEntries(
      Object.entries(states).map(([value, [text, color]], index) => [value, { text, color, index }]),
    ),
  },
];

export const unknownAs = (text: string): model.ValueMapping => ({
  type: model.MappingType.SpecialValue,
  options: { match: model.SpecialValueMatch.Null, result: { text, color: 'gray' } },
});

/** The colour below the first level, then each level and the colour from there up. */
export type Levels = [base: string, ...levels: [from: number, color: string][]];

export const thresholds = ([base, ...levels]: Levels) =>
  new model.ThresholdsConfigBuilder()
    .mode(model.ThresholdsMode.Absolute)
    .steps([{ value: null, color: base }, ...levels.map(([value, color]) => ({ value, color }))]);

interface Builder {
  title(title: string): this;
  description(description: string): this;
  datasource(datasource: typeof DATASOURCE): this;
  span(width: number): this;
  height(height: number): this;
}

export const headed = <Panel extends Builder>(panel: Panel, { title, description, width = 24, height = 8 }: Heading) =>
  panel.title(title).description(description).datasource(DATASOURCE).span(width).height(height);

const legend = () =>
  new common.VizLegendOptionsBuilder()
    .showLegend(true)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom);

const fixedColor = (color: string) => ({ mode: model.FieldColorModeId.Fixed, fixedColor: color });

/** One number, as of the end of the time range. It is grey when unknown, never green. */
export function stat(options: Heading & { expr: string; unit?: string; levels: Levels }) {
  return headed(new StatBuilder(), { width: 4, height: 4, ...options })
    .withTarget(query(options.expr).instant())
    .noValue(options.empty)
    .unit(options.unit ?? 'none')
    .mappings([unknownAs(options.empty)])
    .thresholds(thresholds(options.levels))
    .colorMode(common.BigValueColorMode.Value)
    .graphMode(common.BigValueGraphMode.None)
    .text(new common.VizTextDisplayOptionsBuilder().valueSize(32))
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']));
}

export interface Line {
  expr: string;
  legend: string;
  color?: string;
  dashed?: boolean;
  /** The legend of the line that the band reaches down to. */
  fillTo?: string;
}

/** With `events`, each value is a dot: a line between two would show what never was. */
export function graph(options: Heading & { lines: Line[]; unit?: string; events?: boolean }) {
  const panel = headed(new GraphBuilder(), options)
    .noValue(options.empty)
    .unit(options.unit ?? 's')
    .legend(legend())
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    )
    .lineInterpolation(common.LineInterpolation.StepAfter)
    .lineWidth(2)
    .showPoints(common.VisibilityMode.Never);
  if (options.unit === 'none') panel.decimals(0);
  else panel.axisSoftMin(0).axisSoftMax(CALM);
  if (options.aligned) panel.axisWidth(AXIS_WIDTH);
  if (options.events)
    panel.drawStyle(common.GraphDrawStyle.Points).showPoints(common.VisibilityMode.Always).pointSize(12);
  options.lines.forEach(({ expr, legend, color, dashed, fillTo }, index) => {
    panel.withTarget(query(expr, index).range().legendFormat(legend));
    const style = Object.entries({
      color: color && fixedColor(color),
      'custom.lineStyle': dashed && { fill: 'dash', dash: [6, 6] },
      'custom.lineWidth': dashed && 1,
      'custom.fillBelowTo': fillTo,
      'custom.fillOpacity': fillTo && 15,
    }).flatMap(([id, value]) => (value ? [{ id, value }] : []));
    if (style.length > 0) panel.overrideByQuery(refId(index), style);
  });
  return panel;
}

const NO_LANES = -1;

/**
 * A lane for each series, in the order of their labels. All lanes are on one page, so none is hidden.
 *
 * A timeline with no data shows an error, and `noValue` would name its gaps in the legend. So a stand-in lane shows
 * `empty` unless `anyLane` has a result, which must hold for the whole time range.
 */
export function timeline(options: Heading & { expr: string; anyLane: string; legend: string; states: States }) {
  return headed(new TimelineBuilder(), options)
    .withTarget(query(options.expr).range().legendFormat(options.legend))
    .withTarget(query(`vector(${NO_LANES}) unless on () (${options.anyLane})`, 1).range().legendFormat('–'))
    .unit('none')
    .mappings(mappings({ ...options.states, [NO_LANES]: [options.empty, '#46505c'] }))
    .colorScheme(new model.FieldColorBuilder().mode(model.FieldColorModeId.Fixed).fixedColor('gray'))
    .mergeValues(true)
    .showValue(common.VisibilityMode.Auto)
    .rowHeight(0.85)
    .fillOpacity(90)
    .lineWidth(0)
    .axisWidth(AXIS_WIDTH)
    .perPage(1000)
    .legend(legend());
}
