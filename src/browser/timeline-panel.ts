import type { Duration } from '../core/time.ts';
import type { Finding } from '../findings/model.ts';
import { incidentFinding } from '../findings/overlap.ts';
import { count, moment, stamp } from '../findings/words.ts';
import type { Span, Timeline } from '../fleet/model.ts';
import { type Hosts, hostLanes } from '../report/clock-marks.ts';
import { abridge, describeOverlap, eventsIn } from '../report/event-list.ts';
import { EVENT_COLUMNS, eventCells } from '../report/post-mortem.ts';
import type { Address } from './address.ts';
import { type DrawnOverlap, drawChart, legend } from './chart.ts';
import { button, type Child, h, refill, row, table } from './dom.ts';
import { keyOf } from './finding-list.ts';
import { KEYS, listen } from './gestures.ts';
import { matching, visible } from './visible.ts';

const MAX_ROWS = 50;
const LANES_AT_FIRST = 24;
const NARROWEST: Duration = 0.005;
const LENGTHS = { '5 min': 300, '1 h': 3600, '24 h': 86_400, All: Infinity };
/** With nothing to point at, the daemon's page shows this much. */
const USUAL_LENGTH: Duration = 3600;
/** A fault this recent is shown together with the present, which goes on moving. */
const STILL_NEWS: Duration = 300;
/** A finger may miss a thin band by this many pixels. */
const FINGER = 20;
/** The width of a sheet of paper within its margins, in CSS pixels. */
const PAPER = 700;

const titleOf = (target: Element | null) => target?.querySelector(':scope > title')?.textContent;

/** The chart, its controls, and the list of what is in view. */
export class TimelinePanel {
  readonly #canvas = h('div', { class: 'chart', tabindex: 0, role: 'application', 'aria-label': `Timeline. ${KEYS}` });
  readonly #window = h('p', { class: 'window muted' });
  readonly #readout = h('p', { class: 'readout muted', 'aria-live': 'polite' });
  readonly #hidden = h('p', { class: 'muted' });
  readonly #events = h('div');
  readonly events = h('details', {}, h('summary', {}, h('h2', {}, 'Events in view, newest first')), this.#events);
  readonly toolbar = h('div', { class: 'toolbar' }, h('h2', {}, 'Who led, and what the clocks did'));
  readonly element = h(
    'section',
    { 'aria-label': 'Chart' },
    this.toolbar,
    this.#window,
    this.#canvas,
    this.#hidden,
    legend(),
    this.#readout,
  );
  #timeline: Timeline = { from: 0, to: 0, groups: [], hosts: [], gaps: [] };
  #hosts: Hosts = new Map();
  #finding?: Finding;
  #isLive = false;
  #maxLanes = LANES_AT_FIRST;
  #shown: ReturnType<typeof visible> = { groups: [], hidden: 0 };
  #drawnOverlaps: DrawnOverlap[] = [];
  #frame?: number;
  readonly #address: Address;
  readonly #onOpen: (key: string) => void;

  /** `onOpen` is called with the key of a finding that the reader picks on the chart. */
  constructor(address: Address, onOpen: (key: string) => void) {
    this.#address = address;
    this.#onOpen = onOpen;
    this.toolbar.append(
      button('+', () => this.#zoom(0.5), { 'aria-label': 'Zoom in' }),
      button('−', () => this.#zoom(2), { 'aria-label': 'Zoom out' }),
      ...Object.entries(LENGTHS).map(([label, length]) => button(label, () => this.#choose(length))),
      button('Previous', () => this.#jump(-1), { title: 'The previous overlap, step or violation' }),
      button('Next', () => this.#jump(1), { title: 'The next overlap, step or violation' }),
    );
    this.#tell();
    address.addEventListener('move', () => this.#drawSoon());
    new ResizeObserver(() => this.#drawSoon()).observe(this.#canvas);
    addEventListener('beforeprint', () => this.#draw(PAPER));
    addEventListener('afterprint', () => this.#draw());
    listen(this.#canvas, {
      pan: (share) => this.#pan(share),
      zoom: (factor, share) => this.#zoom(factor, share),
      jump: (direction) => this.#jump(direction),
      showAll: () => this.#choose(Infinity),
      hover: (target) => this.#readout.matches('.pinned') || this.#tell(titleOf(target)),
      tap: (event) => this.#tap(event),
    });
  }

  /** Until the reader chooses a window, it shows `finding`. */
  update(timeline: Timeline, finding: Finding | undefined, isLive: boolean): void {
    if (timeline !== this.#timeline) this.#hosts = hostLanes(timeline);
    [this.#timeline, this.#finding, this.#isLive] = [timeline, finding, isLive];
    this.#chooseLanes();
    this.#draw();
  }

  /** What is in view. */
  get span(): Span {
    const window = this.#wanted();
    if (typeof window !== 'number') return window;
    const { from, to } = this.#timeline;
    const length = Math.max(1, window === Infinity ? to - from : window);
    return { from: to - length * 1.01, to: to + length * 0.01 };
  }

  #wanted(): Span | Duration {
    const { window, selected } = this.#address.view;
    if (window !== undefined) return window;
    const { from, to } = this.#timeline;
    const { focus, overlap } = this.#finding ?? {};
    if (!focus) return this.#isLive ? Math.min(USUAL_LENGTH, to - from) : Infinity;
    const margin = Math.max(20, (focus.to - focus.from) / 2);
    const start = Math.min(focus.from, Math.max(from, focus.from - margin));
    const follows = overlap?.live || (selected === undefined && to - focus.to < STILL_NEWS);
    if (this.#isLive && follows) return to - start;
    return { from: start, to: Math.max(focus.to, start + NARROWEST, Math.min(to, focus.to + margin)) };
  }

  #choose(window: Span | Duration): void {
    this.#address.change({ window });
  }

  #chooseLanes(): void {
    const choice = { filter: this.#address.view.filter, span: this.span, finding: this.#finding };
    this.#shown = visible(this.#timeline.groups, { ...choice, maxLanes: this.#maxLanes });
  }

  /** Goes to a span, and picks the lanes that have something to show there. */
  #goTo({ from, to }: Span): void {
    const margin = Math.max(2, 2 * (to - from));
    this.#choose({ from: from - margin, to: Math.max(from + margin, to) });
    this.#chooseLanes();
  }

  #zoom(factor: number, share = 0.5): void {
    const { from, to } = this.span;
    const widest = Math.max(86_400, 2 * (this.#timeline.to - this.#timeline.from));
    const length = Math.min(widest, Math.max(NARROWEST, (to - from) * factor));
    const centre = from + share * (to - from);
    this.#choose({ from: centre - share * length, to: centre + (1 - share) * length });
  }

  #pan(share: number): void {
    const { from, to } = this.span;
    this.#choose({ from: from + share * (to - from), to: to + share * (to - from) });
  }

  /** Centres the nearest trouble on one side of the centre. */
  #jump(direction: 1 | -1): void {
    const { from, to } = this.span;
    const groups = matching(this.#timeline.groups, this.#address.view.filter);
    const troubles = eventsIn({ groups }, { from: -Infinity, to: Infinity }).filter(({ tone }) => tone !== 'plain');
    if (direction < 0) troubles.reverse();
    const next = troubles.find((entry) => direction * (entry.from - (from + to) / 2) > 1e-4);
    this.#tell(
      next ? `${stamp(next.from)}  ${next.text()}` : `No ${direction > 0 ? 'later' : 'earlier'} trouble.`,
      true,
    );
    if (next) this.#goTo(next);
  }

  #tap({ clientX: x, clientY: y }: PointerEvent): void {
    const hit = this.#drawnOverlaps.findLast(({ box }) => {
      const { left, right, top, bottom } = box.getBoundingClientRect();
      return x > left - FINGER && x < right + FINGER && y > top - FINGER && y < bottom;
    });
    if (!hit) return void this.#tell(titleOf(document.elementFromPoint(x, y)), true);
    const { overlap, group } = hit;
    const open = button('Open its finding', () => this.#onOpen(keyOf(incidentFinding(group.name, [overlap]))));
    this.#tell(
      `${stamp(overlap.from)} to ${stamp(overlap.to).slice(11)} UTC: ${describeOverlap(overlap)}. `,
      true,
      open,
    );
  }

  /** Pinned words stay in sight, however tall the chart is, until the next tap. */
  #tell(text?: string | null, isPinned = false, action?: Child): void {
    this.#readout.classList.toggle('pinned', isPinned && Boolean(text));
    this.#readout.replaceChildren(text || h('span', { class: 'keys' }, KEYS), action || '');
  }

  #drawSoon(): void {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      if (!matchMedia('print').matches) this.#draw();
    });
  }

  #draw(width = this.#canvas.clientWidth): void {
    if (this.#timeline.to === 0 && this.#timeline.groups.length === 0) return;
    const { span } = this;
    const { groups, hidden } = this.#shown;
    const { drawing, overlaps } = drawChart(groups, this.#hosts, span, width);
    this.#drawnOverlaps = overlaps;
    this.#canvas.replaceChildren(drawing);
    this.#drawWindow(span);
    const showMore = () => {
      this.#maxLanes *= 4;
      this.#chooseLanes();
      this.#draw();
    };
    const more = [`${count(hidden, 'quieter lane')} not shown. `, button('Show more lanes', showMore)];
    refill(this.#hidden, ...(groups.length === 0 ? ['Nothing matches.'] : hidden > 0 ? more : []));
    this.#drawEvents(span);
  }

  #drawWindow({ from, to }: Span): void {
    if (this.#isLive && typeof this.#wanted() === 'number') {
      refill(this.#window, `From ${moment(from)}, following the present.`);
      return;
    }
    const follow = button('Follow the present', () => this.#choose(LENGTHS['5 min']), { 'data-key': 'follow' });
    const paused = this.#isLive ? [h('span', { class: 'paused' }, 'Not following the present. '), follow] : [];
    refill(this.#window, `${moment(from)} to ${moment(to)}. `, ...paused);
  }

  #drawEvents(span: Span): void {
    const { shown, note } = abridge(eventsIn(this.#shown, span), MAX_ROWS);
    const rows = shown.reverse().map((entry) => {
      const [start = '', ...rest] = eventCells(entry);
      const show = () => {
        this.#goTo(entry);
        this.#canvas.scrollIntoView({ block: 'nearest' });
      };
      return row(
        { class: entry.tone },
        button(start, show, { class: 'time', 'data-key': start + entry.where }),
        ...rest,
      );
    });
    refill(this.#events, note && h('p', { class: 'muted' }, note), table(EVENT_COLUMNS, rows, { class: 'events' }));
  }
}
