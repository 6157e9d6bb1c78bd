import { count, stamp } from '../findings/words.ts';
import type { Span, Timeline } from '../fleet/model.ts';
import { hostLanes } from '../report/clock-marks.ts';
import { abridge, eventsIn } from '../report/event-list.ts';
import { drawChart, gutterOf, legend } from './chart.ts';
import { button, h, refill, row, table } from './dom.ts';
import { visible } from './visible.ts';

const MAX_ROWS = 100;
const NARROWEST = 0.005;
const RECENT = { '5 min': 300, '1 h': 3600, '24 h': 86_400 };
const KEYS =
  'Drag or ← → to move. Ctrl+wheel, double-click or + − to zoom. N and P go to the next and previous trouble, 0 shows all.';

/** The chart, its controls, and the list of what is in view. */
export class TimelinePanel {
  readonly #canvas = h('div', { class: 'chart', tabindex: 0, role: 'application', 'aria-label': `Timeline. ${KEYS}` });
  readonly #filter = h('input', {
    type: 'search',
    class: 'push',
    size: 24,
    placeholder: 'Election, member or host',
    'aria-label': 'Filter the timeline',
  });
  readonly #readout = h('p', { class: 'readout muted', 'aria-live': 'polite' }, KEYS);
  readonly #hidden = h('p', { class: 'muted' });
  readonly events = h('section', { 'aria-label': 'Events in view' });
  readonly toolbar = h('div', { class: 'toolbar' }, h('h2', {}, 'Timeline'));
  readonly chart = h(
    'section',
    { 'aria-label': 'Timeline' },
    this.toolbar,
    this.#canvas,
    this.#hidden,
    legend(),
    this.#readout,
  );
  #timeline: Timeline = { from: 0, to: 0, groups: [], hosts: [], gaps: [] };
  #shown = visible([], '');
  /** A span, or a length that follows the end of the timeline. Until the reader chooses, the findings do. */
  #chosen?: Span | number;
  #suggested: Span | number = Infinity;
  #frame?: number;

  constructor() {
    this.toolbar.append(
      button('+', () => this.#zoom(0.5), { 'aria-label': 'Zoom in' }),
      button('−', () => this.#zoom(2), { 'aria-label': 'Zoom out' }),
      ...Object.entries({ ...RECENT, All: Infinity }).map(([label, length]) =>
        button(label, () => this.#choose(length)),
      ),
      button('Previous', () => this.#jump(-1), { title: 'The previous overlap, step or violation' }),
      button('Next', () => this.#jump(1), { title: 'The next overlap, step or violation' }),
      this.#filter,
    );
    this.#filter.addEventListener('input', () => this.#select());
    new ResizeObserver(() => this.#redraw()).observe(this.#canvas);
    this.#listen();
  }

  update(timeline: Timeline, suggested: Span | number): void {
    this.#timeline = timeline;
    this.#suggested = typeof suggested === 'number' ? suggested : this.#around(suggested, 20);
    this.#select();
  }

  show(span: Span): void {
    this.#choose(this.#around(span, 1));
    this.#canvas.scrollIntoView({ block: 'nearest' });
  }

  #around({ from, to }: Span, leastMargin: number): Span {
    const margin = Math.max(leastMargin, (to - from) / 2);
    const whole = this.#padded(Infinity);
    return {
      from: Math.min(from, Math.max(whole.from, from - margin)),
      to: Math.max(to, from + NARROWEST, Math.min(whole.to, to + margin)),
    };
  }

  #padded(length: number): Span {
    const { from, to } = this.#timeline;
    const shown = Math.max(1, length === Infinity ? to - from : length);
    return { from: to - shown * 1.01, to: to + shown * 0.01 };
  }

  #span(): Span {
    const view = this.#chosen ?? this.#suggested;
    return typeof view === 'number' ? this.#padded(view) : view;
  }

  #choose(view: Span | number): void {
    this.#chosen = view;
    this.#redraw();
  }

  #select(): void {
    this.#shown = visible(this.#timeline.groups, this.#filter.value.trim().toLowerCase());
    this.#redraw();
  }

  #zoom(factor: number, share = 0.5): void {
    const { from, to } = this.#span();
    const widest = Math.max(86_400, 2 * (this.#timeline.to - this.#timeline.from));
    const length = Math.min(widest, Math.max(NARROWEST, (to - from) * factor));
    const centre = from + share * (to - from);
    this.#choose({ from: centre - share * length, to: centre + (1 - share) * length });
  }

  #pan(share: number): void {
    const { from, to } = this.#span();
    this.#choose({ from: from + share * (to - from), to: to + share * (to - from) });
  }

  /** Centres the nearest trouble on one side of the centre. */
  #jump(direction: 1 | -1): void {
    const { from, to } = this.#span();
    const troubles = eventsIn(this.#shown, { from: -Infinity, to: Infinity }).filter(({ tone }) => tone !== 'plain');
    if (direction < 0) troubles.reverse();
    const next = troubles.find((entry) => direction * (entry.from - (from + to) / 2) > 1e-4);
    this.#readout.textContent = next
      ? `${stamp(next.from)}  ${next.text()}`
      : `No ${direction > 0 ? 'later' : 'earlier'} trouble.`;
    const half = next ? Math.max(2, 2 * (next.to - next.from)) : 0;
    if (next) this.#choose({ from: next.from - half, to: next.from + half });
  }

  #listen(): void {
    const chart = this.#canvas;
    const plotWidth = () => chart.clientWidth - gutterOf(chart.clientWidth);
    const shareAt = ({ clientX }: MouseEvent) =>
      Math.max(0, 1 - (chart.getBoundingClientRect().right - clientX) / plotWidth());
    const actions: Record<string, () => void> = {
      ArrowLeft: () => this.#pan(-0.2),
      ArrowRight: () => this.#pan(0.2),
      '+': () => this.#zoom(0.5),
      '=': () => this.#zoom(0.5),
      '-': () => this.#zoom(2),
      '0': () => this.#choose(Infinity),
      n: () => this.#jump(1),
      p: () => this.#jump(-1),
    };
    chart.addEventListener('keydown', (event) => {
      const action = actions[event.key] ?? actions[event.key.toLowerCase()];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
    // The plain wheel is left to scroll the page. A pinch arrives as a wheel with Ctrl.
    chart.addEventListener('wheel', (event) => {
      if (event.ctrlKey || event.metaKey)
        this.#zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), shareAt(event));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#pan(event.deltaX / plotWidth());
      else return;
      event.preventDefault();
    });
    chart.addEventListener('dblclick', (event) => this.#zoom(event.shiftKey ? 3 : 1 / 3, shareAt(event)));
    let lastX = 0;
    chart.addEventListener('pointerdown', (event) => {
      lastX = event.clientX;
      chart.setPointerCapture(event.pointerId);
    });
    chart.addEventListener('pointermove', (event) => {
      if (chart.hasPointerCapture(event.pointerId)) this.#pan((lastX - event.clientX) / plotWidth());
      else this.#readout.textContent = (event.target as Element).querySelector(':scope > title')?.textContent ?? KEYS;
      lastX = event.clientX;
    });
  }

  #redraw(): void {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      const span = this.#span();
      const { groups, hidden } = this.#shown;
      this.#canvas.replaceChildren(drawChart(groups, hostLanes(this.#timeline), span, this.#canvas.clientWidth));
      this.#hidden.textContent =
        groups.length === 0
          ? 'Nothing matches.'
          : `${count(hidden, 'quieter lane')} not shown. Filter by name to see them.`;
      this.#hidden.hidden = hidden === 0 && groups.length > 0;
      const { shown, note } = abridge(eventsIn(this.#shown, span), MAX_ROWS);
      const rows = shown.reverse().map((entry) => {
        const time = button(stamp(entry.from), () => this.show(entry), {
          'data-key': `${entry.from} ${entry.group.name}`,
        });
        return row({ class: entry.tone }, time, entry.group.name, entry.text());
      });
      refill(
        this.events,
        h('h2', {}, 'Events in view, newest first'),
        note && h('p', { class: 'muted' }, note),
        table(['Time (UTC)', 'Where', 'What'], rows),
      );
    });
  }
}
