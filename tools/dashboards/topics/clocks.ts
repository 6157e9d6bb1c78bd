import { clockMetrics as clock } from '../../../src/clock/metrics.ts';
import type { Metric } from '../../../src/core/metric.ts';
import { annotation } from '../parts/dashboard.ts';
import { graph, type Layout, type Levels, stat } from '../parts/panels.ts';
import {
  before,
  changed,
  countOf,
  firstOf,
  furthest,
  HOST_LABELS,
  moment,
  overRange,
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

/**
 * For clocks that are read through a member, whose series name their host themselves. Where the target has a `host`
 * label too, Prometheus has renamed theirs. `read` turns a selector into the value wanted.
 */
function remote(metric: Metric, read: (selector: string) => string = String) {
  const renamed = read(series(metric, 'exported_host!=""', 'exported_host=~"$host"'));
  const plain = read(series(metric, 'exported_host=""', 'host=~"$host"'));
  return `(label_replace(${renamed}, "host", "$1", "exported_host", "(.+)") or (${plain}))`;
}

const remoteAge = series(clock.remoteStepAge);
const remoteInLastHour = (read: (selector: string) => string) =>
  remote(clock.remoteStep, (size) => `${read(size)} and ${remoteAge} < 3600`);

/** Steps stay exported for most of a day, so those from before the time range must not take the places. */
const largestInRange = (size: string, age: string) => `(${furthest(size)}) and ${overRange('last', age)} < $__range_s`;
const stepReach = `(${firstOf(
  'host',
  eventsByHost(largestInRange(stepSize, age)),
  remote(clock.remoteStep, (size) => largestInRange(size, remoteAge)),
)})`;

/** A host's own daemon knows its offset best. */
export const anyOffset = firstOf('host', withHost(offset), remote(clock.remoteOffset));

/** Picks the hosts that a graph shows, from a score for each. */
export type PickHosts = (score: string) => string;

export const worst =
  (count: number): PickHosts =>
  (score) =>
    `topk(${count}, ${score})`;

export const offsetReach = reach('host', offset, withHost);
const remoteReach = per('host', remote(clock.remoteOffset, furthest));

export const steppedHosts = () =>
  stat({
    title: 'Hosts stepped',
    description: `Hosts whose wall clock jumped by ${NOTABLE_STEP * 1000} ms or more in the last hour.`,
    expr: countOf(
      'host',
      `${eventsByHost(`abs(${stepSize}) >= ${NOTABLE_STEP} and ${inLastHour}`)} or ${remoteInLastHour((size) => `abs(${size}) >= ${NOTABLE_STEP}`)}`,
      withHost(series(clock.steps), 'direction'),
    ),
    levels: ['green', [1, 'orange']],
    empty: 'No daemons',
  });

export const worstOffset = () =>
  stat({
    title: 'Largest offset',
    description: 'The clock that is furthest from its reference, either way.',
    expr: `max(abs(${anyOffset}))`,
    unit: 's',
    levels: ['green', [HIGH_OFFSET, 'orange']],
    empty: 'Unmeasured',
  });

export function stepGraph(pick: PickHosts, layout: Layout) {
  const fresh = eventsByHost(`(${stepSize} and ${changed(stepUptime)})`);
  // A step can move to another slot, so it is new only if it is younger than any that its host had before.
  const known = `${remoteAge} >= ignoring (slot, led) group_left () min without (slot, led) (${before(remoteAge)})`;
  const freshRemote = remote(clock.remoteStep, (size) => `${size} unless ${known}`);
  const dots = (sign: '<' | '>', largest: string) =>
    where(
      [fresh, freshRemote].map((sizes) => per('host', `${sizes} ${sign} 0`, largest)).join(' or '),
      'host',
      pick(stepReach),
    );
  return graph({
    ...layout,
    title: 'Clock steps',
    description:
      'A dot for each step, at the first scrape after it, on the hosts with the largest. Of a burst between two points, only the largest shows. New minus old: below zero is backward.',
    lines: [
      { expr: dots('<', 'min'), legend: `${HOST} backward` },
      { expr: dots('>', 'max'), legend: `${HOST} forward` },
    ],
    events: true,
    empty: 'No clock stepped',
  });
}

export const offsetGraph = (pick: PickHosts, layout: Layout) =>
  graph({
    ...layout,
    title: 'Clock offset',
    description: `The hosts that strayed furthest in the time range. ${OFFSET_SIGN} A gap is unmeasured. A host with no daemon shows the least that it is off, by its member's replies.`,
    lines: [{ expr: where(anyOffset, 'host', pick(`(${offsetReach} or ${remoteReach})`)), legend: HOST }],
    empty: 'No offset is measured',
  });

export function eventTable(layout: Layout) {
  const event = 'host, kind, slot';
  const events = (own: string, read: (size: string) => string) =>
    firstOf(
      event,
      eventsByHost(`${own} and ${inLastHour}`),
      `label_replace(${remoteInLastHour(read)}, "kind", "remote step", "", "")`,
    );
  const size = events(series(clock.eventSize), String);
  const when = events(`1000 * ${moment(age)}`, (selector) => `1000 * ${moment(remoteAge)} and ${selector}`);
  return table({
    ...layout,
    title: 'Clock events of the last hour',
    description:
      "Steps, leap seconds, suspends, freezes and fast slews, largest first. The time is Prometheus's, not the host's. A size below zero is backward.",
    labels: ['host', 'kind'],
    columns: [
      { title: 'Rank', expr: `abs(${size})`, hidden: true },
      { title: 'When', expr: when, unit: 'dateTimeAsIso' },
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
    expr: where(per('host, size', withHost(steps, ...EVENT, 'size')), 'host', pick(stepReach)),
    title: '{{host}} stepped by {{size}} s',
    color: 'yellow',
    exact: true,
  });
}
