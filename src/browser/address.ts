import { parseDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import type { Span } from '../fleet/model.ts';

/** What the reader has chosen to look at. */
export interface View {
  /** A span, or a length that follows the present. With none, the findings decide. */
  window?: Span | Duration;
  filter: string;
  /** An overlap's id, or the key of another finding. */
  selected?: string;
}

/** Browsers refuse to change the address as often as a drag would. */
const WRITE_AFTER_MS = 150;

/** An ISO time, or Unix time in seconds or, as Grafana writes it, in milliseconds. */
function timeOf(text: string | null): number {
  if (!/^[\d.]+$/.test(text ?? '')) return Date.parse(text ?? '') / 1000;
  return Number(text) > 1e11 ? Number(text) / 1000 : Number(text);
}

function parse(hash: string): View {
  const fields = new URLSearchParams(hash.slice(1));
  const [from, to, last] = [timeOf(fields.get('from')), timeOf(fields.get('to')), fields.get('last') ?? ''];
  const isSpan = from >= 0 && from < to && to < 1e11;
  return {
    window: isSpan ? { from, to } : last === 'all' ? Infinity : parseDuration(last) || undefined,
    filter: fields.get('filter') ?? '',
    selected: fields.get('overlap') ?? fields.get('finding') ?? undefined,
  };
}

function format({ window, filter, selected }: View): string {
  const iso = (time: number) => new Date(Math.round(time * 1000)).toISOString();
  const fields = new URLSearchParams({
    ...(selected && { [selected.includes(' ') ? 'finding' : 'overlap']: selected }),
    ...(typeof window === 'number' && { last: window === Infinity ? 'all' : `${window}s` }),
    ...(typeof window === 'object' && { from: iso(window.from), to: iso(window.to) }),
    ...(filter && { filter }),
  });
  return `#${String(fields).replaceAll('%3A', ':')}`;
}

/** Keeps the view in the address, after the `#`, so that a reload or a colleague sees the same, in a file too. */
export class Address extends EventTarget {
  view = parse(location.hash);
  #timer?: number;

  constructor() {
    super();
    addEventListener('hashchange', () => this.#take(parse(location.hash)));
  }

  change(part: Partial<View>): void {
    this.#take({ ...this.view, ...part });
    this.#timer = setTimeout(() => history.replaceState(null, '', format(this.view)), WRITE_AFTER_MS);
  }

  #take(view: View): void {
    clearTimeout(this.#timer);
    const isSameChoice = view.filter === this.view.filter && view.selected === this.view.selected;
    this.view = view;
    // A drag changes only the window, and must not wait for all else to be laid out again.
    this.dispatchEvent(new Event(isSameChoice ? 'move' : 'choose'));
  }
}
