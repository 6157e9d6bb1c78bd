import { clockMetrics as clock } from '../../../src/clock/metrics.ts';
import { annotation } from '../parts/dashboard.ts';
import { graph, type Layout, type Levels, stat } from '../parts/panels.ts';
import {
  changed,
  countOf,
  HOST_LABELS,
  moment,
  per,
  reach,
  series,
  toUnixMs,
  where,
  withHost,
} from '../parts/promql.ts';
import { table } from '../parts/table.ts';

/** The defaults of `ClockStep` and `ClockOffsetHigh`. */
const NOTABLE_STEP = 0.1;
const HIGH_OFFSET = 0.5;
const EVENT = ['kind', 'slot', 'led'];

export const HOST = '{{cluster}} {{host}}';
export const OFFSET_SIGN = 'Reference minus local clock: positive means that the host is behind.';
export const OFFSET_LEVELS: Levels = ['orange', [-HIGH_OFFSET, 'text'], [HIGH_OFFSET, 'orange']];
const STEP_LEVELS: Levels = ['red', [-NOTABLE_STEP, 'text'], [NOTABLE_STEP, 'orange']];

export const offset = series(clock.offset);
export const errorBound = series(clock.errorBound);
const stepSize = series(clock.eventSize, 'kind="step"');
const stepUptime = series(clock.eventUptime, 'kind="step"');
const age = series(clock.eventAge);
const inLastHour = `${age} < 3600`;
const eventsByHost = (expr: string) => withHost(expr, ...EVENT);

/** Picks the hosts that a graph shows, from a score for each. */
export type PickHosts = (score: string) => string;

export const worst =
  (count: number): PickHosts =>
  (score) =>
    `topk(${count}, ${score})`;

export const offsetReach = reach('host', offset, withHost);

export const steppedHosts = () =>
  stat({
    title: 'Hosts stepped',
    description: `Hosts whose wall clock jumped by ${NOTABLE_STEP * 1000} ms or more in the last hour.`,
    expr: countOf(
      'host',
      eventsByHost(`abs(${stepSize}) >= ${NOTABLE_STEP} and ${inLastHour}`),
      withHost(series(clock.steps), 'direction'),
    ),
    levels: ['green', [1, 'orange']],
    empty: 'No daemons',
  });

export const worstOffset = () =>
  stat({
    title: 'Largest offset',
    description: 'The clock that is furthest from its reference, either way.',
    expr: `max(abs(${withHost(offset)}))`,
    unit: 's',
    levels: ['green', [HIGH_OFFSET, 'orange']],
    empty: 'Unmeasured',
  });

export function stepGraph(pick: PickHosts, layout: Layout) {
  const fresh = eventsByHost(`(${stepSize} and ${changed(stepUptime)})`);
  const hosts = pick(reach('host', stepSize, eventsByHost));
  return graph({
    ...layout,
    title: 'Clock steps',
    description:
      'A dot for each step, at the first scrape after it, on the hosts with the largest. Of a burst between two points, only the largest shows. New minus old: below zero is backward.',
    lines: [
      { expr: where(per('host', `${fresh} < 0`, 'min'), 'host', hosts), legend: `${HOST} backward` },
      { expr: where(per('host', `${fresh} > 0`), 'host', hosts), legend: `${HOST} forward` },
    ],
    events: true,
    empty: 'No clock stepped',
  });
}

export const offsetGraph = (pick: PickHosts, layout: Layout) =>
  graph({
    ...layout,
    title: 'Clock offset',
    description: `The hosts that strayed furthest in the time range. ${OFFSET_SIGN} A gap is unmeasured.`,
    lines: [{ expr: where(per('host', withHost(offset)), 'host', pick(offsetReach)), legend: HOST }],
    empty: 'No offset is measured',
  });

export function eventTable(layout: Layout) {
  const event = 'host, kind, slot';
  const size = per(event, eventsByHost(`${series(clock.eventSize)} and ${inLastHour}`));
  const when = `1000 * ${moment(age)}`;
  return table({
    ...layout,
    title: 'Clock events of the last hour',
    description:
      "Steps, leap seconds, suspends, freezes and fast slews, largest first. The time is Prometheus's, not the host's. A size below zero is backward.",
    labels: ['host', 'kind'],
    columns: [
      { title: 'Rank', expr: `abs(${size})`, hidden: true },
      { title: 'When', expr: per(event, eventsByHost(`${when} and ${inLastHour}`)), unit: 'dateTimeAsIso' },
      { title: 'Size', expr: size, levels: STEP_LEVELS },
    ],
    empty: 'No clock event in the last hour',
  });
}

/** A title can show only labels, so `count_values` turns the size into one. */
export function stepAnnotation(pick: PickHosts) {
  const sizes = `count_values without () ("size", round(${stepSize}, 0.001) and abs(${stepSize}) >= ${NOTABLE_STEP})`;
  const steps = `${sizes} * ignoring (size) group_left () (${toUnixMs(changed(stepUptime), ...EVENT, HOST_LABELS)})`;
  return annotation({
    name: 'Clock steps',
    expr: where(
      per('host, size', withHost(steps, ...EVENT, 'size')),
      'host',
      pick(reach('host', stepSize, eventsByHost)),
    ),
    title: '{{host}} stepped by {{size}} s',
    color: 'yellow',
    exact: true,
  });
}
