import { formatDuration } from '../core/duration.ts';
import { atLeast, lengthInBrief, stamp, subject, verdictOn } from '../findings/words.ts';
import {
  type Group,
  isClockJump,
  isSplitBrain,
  type Lane,
  type Mark,
  type Overlap,
  type Span,
  type Time,
  touches,
} from '../fleet/model.ts';
import { type Hosts, magnitude, withHostJumps } from '../report/clock-marks.ts';
import { describeBar, describeOverlap, isNegligible, toneOf } from '../report/event-list.ts';
import { ticks } from './axis.ts';
import { h, svg } from './dom.ts';

const AXIS = 22;
const HEADING = 24;
const LANE = 38;
/** Marks sit in the strip above a lane's bar. */
const BAR_TOP = 17;
const BAR = 18;
/** A generous width for one character of a label. */
const CHARACTER = 7.4;

/** On a phone a name stands above its lane, on a line of this height, so that both have the whole width. */
const NAME_LINE = 16;

export const gutterOf = (width: number): number => (width < 600 ? 0 : Math.min(240, Math.round(width / 4)));

/** The cut is in the middle, since the names of pods and hosts differ at their ends. */
function clipped(text: string, room: number): string {
  const [characters, fit] = [[...text], Math.floor(room / CHARACTER)];
  if (characters.length <= fit) return text;
  const kept = Math.floor((fit - 1) / 2);
  return kept < 2 ? '' : characters.toSpliced(kept, characters.length - 2 * kept, '…').join('');
}

const title = (at: Time, text: string) => svg('title', {}, `${stamp(at).slice(11)}  ${text}`);
const signed = (size: number) => `${size < 0 ? '−' : '+'}${formatDuration(Math.abs(size))}`;

function labelOf({ type, size, text }: Mark): string {
  if (type === 'holder') return text.replace(/^named | as the holder$/g, '');
  if (size === undefined) return type === 'prediction' ? 'in contract' : type.replace('_', ' ');
  const direction = size < 0 ? 'early' : 'late';
  if (type === 'violation') return `≥ ${atLeast({ lo: Math.abs(size), hi: Infinity })} ${direction}`;
  return type === 'prediction'
    ? `predicted ${formatDuration(Math.abs(size))} ${direction}`
    : `${type.endsWith('step') ? 'clock' : type} ${signed(size)}`;
}

/** A step points the way that the clock went. */
function shapeOf(mark: Mark): string {
  if (isClockJump(mark)) return (mark.size ?? 0) < 0 ? 'm-6 0l11 -6.5v13z' : 'm6 0l-11 -6.5v13z';
  return mark.type === 'violation' ? 'm-6 0l6 -6l6 6l-6 6z' : 'm-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0';
}

export interface DrawnOverlap {
  overlap: Overlap;
  group: Group;
  box: SVGElement;
}

/** Draws one span of the timeline. However much there is to draw, no pixel is drawn more than a few times. */
class Chart {
  readonly nodes: SVGElement[] = [];
  /** Names, and text on the bars, drawn over whatever crosses them. */
  readonly captions: SVGElement[] = [];
  readonly overlaps: DrawnOverlap[] = [];
  readonly left: number;
  readonly #span: Span;
  readonly #width: number;
  readonly #hosts: Hosts;
  readonly #nameRoom: number;
  readonly #nameLine: number;

  constructor(span: Span, width: number, hosts: Hosts) {
    this.#span = span;
    this.#width = width;
    this.#hosts = hosts;
    this.left = gutterOf(width);
    this.#nameRoom = this.left || width;
    this.#nameLine = this.left ? 0 : NAME_LINE;
  }

  x(time: Time): number {
    const { from, to } = this.#span;
    return this.left + Math.min(1, Math.max(0, (time - from) / (to - from))) * (this.#width - this.left);
  }

  /** Returns the height used. */
  group(group: Group, top: number): number {
    const kind = { election: 'election', ttl: 'TTL store', clock: '', probe: '' }[group.kind];
    const name = clipped(group.name, this.#nameRoom - 8);
    const hint = svg(
      'tspan',
      { class: 'host', dx: 6, 'font-weight': 400 },
      (name + kind).length * CHARACTER < this.#nameRoom && kind,
    );
    this.nodes.push(
      svg('line', { class: 'rule', x1: 0, x2: this.#width, y1: top, y2: top }),
      svg('text', { class: 'group', y: top + 18 }, name, hint, svg('title', {}, group.name)),
    );
    const heading = HEADING + (group.overlaps.length > 0 ? this.#nameLine : 0);
    const pitch = LANE + this.#nameLine;
    const tops = new Map(group.lanes.map(({ name }, index) => [name, top + heading + this.#nameLine + index * pitch]));
    for (const lane of group.lanes) this.#lane(lane, tops.get(lane.name) ?? 0);
    this.#overlaps(group, tops, top + heading - HEADING);
    for (const lane of group.lanes) this.#marks(lane, tops.get(lane.name) ?? 0);
    return heading + group.lanes.length * pitch + 6;
  }

  #box({ from, to }: Span, top: number, height: number, className: string, least: number, ...children: SVGElement[]) {
    const width = Math.max(least, this.x(to) - this.x(from));
    const x = Math.min(this.x(from), this.#width - width);
    this.nodes.push(svg('rect', { class: className, x, y: top, width, height }, ...children));
  }

  /** Of items in order of their start, those in view that reach a pixel not yet covered. */
  #thinned<Item>(items: readonly Item[], spanOf: (item: Item) => Span): Item[] {
    let covered = -Infinity;
    return items.filter((item) => {
      const span = spanOf(item);
      if (!touches(span, this.#span) || this.x(span.to) < covered + 1) return false;
      covered = this.x(span.to);
      return true;
    });
  }

  #lane(lane: Lane, top: number): void {
    const y = top + BAR_TOP;
    const name = clipped(lane.name, this.#nameRoom - 20);
    const host =
      lane.host !== lane.name && lane.host && clipped(lane.host, this.#nameRoom - 28 - name.length * CHARACTER);
    this.captions.push(
      svg(
        'text',
        this.left ? { class: 'lane', x: 10, y: y + 13 } : { class: 'lane', y: top - 2 },
        name,
        svg('tspan', { class: 'host', dx: 6 }, host),
        svg('title', {}, `${lane.name} ${lane.host ?? ''}`),
      ),
    );
    this.nodes.push(svg('line', { class: 'rule', x1: this.left, x2: this.#width, y1: y + BAR / 2, y2: y + BAR / 2 }));
    for (const bar of this.#thinned(lane.tenures, ({ earliest, latest }) => ({ from: earliest, to: latest }))) {
      const room = this.x(bar.to) - this.x(bar.from);
      if (this.x(bar.latest) - this.x(bar.earliest) > room + 1)
        this.#box({ from: bar.earliest, to: bar.latest }, y, BAR, 'maybe', 0);
      if (!touches(bar, this.#span)) continue;
      this.#box(bar, y, BAR, room > 6 ? 'tenure' : 'tenure thin', 1.5, title(bar.from, describeBar(lane.name, bar)));
      const label = bar.term === undefined ? 'leader' : `leader, term ${bar.term}`;
      if (room > label.length * CHARACTER + 8)
        this.captions.push(
          svg(
            'text',
            {
              class: 'on-fill',
              x: this.x(bar.from) + Math.max(room / 4, (label.length * CHARACTER) / 2 + 4),
              y: y + 13,
              'text-anchor': 'middle',
            },
            label,
          ),
        );
    }
    for (const spot of this.#thinned(
      lane.blind.filter((each) => !isNegligible(each)),
      (each) => each,
    ))
      this.#box(spot, y, BAR, 'blind', 3, title(spot.from, spot.why));
  }

  #overlaps(group: Group, tops: Map<string, number>, groupTop: number): void {
    const { overlaps } = group;
    const taken: [number, number][] = [];
    // Split brains are labelled first and drawn last, so that nothing hides one.
    const shown = [true, false].flatMap((red) =>
      this.#thinned(
        overlaps.filter((overlap) => isSplitBrain(overlap) === red),
        (overlap) => overlap,
      ),
    );
    for (const overlap of shown) {
      const red = isSplitBrain(overlap);
      if (overlap.certainty === 'possible' && this.x(overlap.to) - this.x(overlap.from) < 12) continue;
      const text = `${red ? 'two leaders' : verdictOn(overlap)}: ${lengthInBrief(overlap)}`;
      const half = (text.length * CHARACTER) / 2;
      const centre = Math.min(
        this.#width - half,
        Math.max(this.left + half, (this.x(overlap.from) + this.x(overlap.to)) / 2),
      );
      this.#label(taken, centre - half, text, {
        class: `label ${red ? 'alarm' : 'clock'}`,
        x: centre,
        y: groupTop + 18,
        'text-anchor': 'middle',
      });
    }
    for (const overlap of shown.reverse()) {
      const red = isSplitBrain(overlap);
      if (overlap.certainty === 'possible' && this.x(overlap.to) - this.x(overlap.from) < 2) continue;
      const rows = overlap.members.map((name) => (tops.get(name) ?? 0) + BAR_TOP);
      const top = red ? groupTop + HEADING : Math.min(...rows) - 2;
      const hint = () => title(overlap.from, describeOverlap(overlap));
      this.#box(overlap, top, Math.max(...rows) + BAR + 2 - top, red ? 'band' : 'unproven', 4, hint());
      if (overlap.certainty !== 'possible')
        this.overlaps.push({ overlap, group, box: this.nodes.at(-1) as SVGElement });
      if (red) for (const y of rows) this.#box(overlap, y, BAR, 'overlap', 4, hint());
    }
  }

  #marks(lane: Lane, top: number): void {
    const weight = (mark: Mark) => (toneOf(mark) === 'plain' ? 0 : 1 + magnitude(mark));
    const byPlace = new Map<number, Mark>();
    for (const mark of withHostJumps(lane, this.#hosts.get(lane.host))) {
      if (mark.at < this.#span.from || mark.at > this.#span.to) continue;
      const place = Math.round(this.x(mark.at) / 8);
      if (weight(mark) >= weight(byPlace.get(place) ?? mark)) byPlace.set(place, mark);
    }
    const marks = [...byPlace.values()].sort((a, b) => weight(b) - weight(a));
    const taken = marks.map(({ at }): [number, number] => [this.x(at) - 6, this.x(at) + 6]);
    for (const mark of marks) {
      const [x, tone, text] = [this.x(mark.at), toneOf(mark), clipped(labelOf(mark), 200)];
      this.nodes.push(
        svg('rect', { class: `mark ${tone}`, x: x - 1.5, y: top + 9, width: 3, height: BAR_TOP + BAR - 9 }),
        svg(
          'path',
          { class: `mark ${tone}`, d: `M${x} ${top + 9}${shapeOf(mark)}` },
          title(mark.at, subject(lane.name, mark)),
        ),
      );
      const style = { class: `label ${tone}`, y: top + 13 };
      if (!this.#label(taken, x + 9, text, { ...style, x: x + 9 })) {
        this.#label(taken, x - 9 - text.length * CHARACTER, text, { ...style, x: x - 9, 'text-anchor': 'end' });
      }
    }
  }

  /** Writes the label if there is room for it. */
  #label(taken: [number, number][], from: number, text: string, attributes: Record<string, string | number>): boolean {
    const to = from + text.length * CHARACTER;
    if (from < this.left - 1 || to > this.#width + 1 || taken.some(([lo, hi]) => lo < to && from < hi)) return false;
    taken.push([from, to]);
    this.nodes.push(svg('text', attributes, text));
    return true;
  }
}

export function drawChart(groups: readonly Group[], hosts: Hosts, span: Span, width: number) {
  const chart = new Chart(span, width, hosts);
  const height = groups.reduce((top, group) => top + chart.group(group, top), AXIS);
  const axis = ticks(span, (width - chart.left) / (chart.left ? 105 : 85)).flatMap(({ at, label }) => {
    const x = chart.x(at);
    const line = svg('line', { class: 'grid', x1: x, x2: x, y1: AXIS - 4, y2: height });
    const fits = x > chart.left + (label.length * CHARACTER) / 2 && x < width - (label.length * CHARACTER) / 2;
    return fits ? [line, svg('text', { class: 'tick', x, y: 13, 'text-anchor': 'middle' }, label)] : [line];
  });
  const drawing = svg('svg', { width, height, viewBox: `0 0 ${width} ${height}`, 'aria-hidden': 'true' }, ...axis);
  for (const node of chart.nodes.concat(chart.captions)) drawing.append(node);
  return { drawing, overlaps: chart.overlaps };
}

/** It also defines the hatching, for the chart too. */
export function legend(): HTMLElement {
  const stripe = svg('line', { class: 'hatching', x1: 3, x2: 3, y2: 6 });
  const hatch = svg(
    'pattern',
    { id: 'hatch', width: 6, height: 6, patternUnits: 'userSpaceOnUse', patternTransform: 'rotate(45)' },
    stripe,
  );
  const key = (text: string, ...shapes: SVGElement[]) =>
    h('span', {}, svg('svg', { width: 18, height: 14, 'aria-hidden': 'true' }, ...shapes), text);
  const box = (className: string) => svg('rect', { class: className, x: 1, y: 1, width: 16, height: 12 });
  const mark = (type: Mark['type']) => {
    const sample = { type, at: 0, size: -1, text: '' };
    return svg('path', { class: `mark ${toneOf(sample)}`, d: `M9 7${shapeOf(sample)}` });
  };
  return h(
    'div',
    { class: 'legend' },
    key('led', box('tenure')),
    key('may have led', box('maybe')),
    key('two leaders, proven', box('overlap')),
    key('unproven or fenced overlap', box('unproven')),
    key('clock step', mark('step')),
    key('expiry violation', mark('violation')),
    key('not seen', hatch, box('blind')),
  );
}
