import type { Duration } from '../core/time.ts';
import type { Finding } from '../findings/model.ts';
import { count, stamp } from '../findings/words.ts';
import type { Span } from '../fleet/model.ts';
import { button, h, list, refill } from './dom.ts';

/** What an all-clear speaks for. Over a whole journal, one restart last month would spoil it. */
export const RECENT: Duration = 3600;
const SHOWN_AT_FIRST = 3;
const MORE_AT_A_TIME = 50;

/** Names a finding in the page's address. An overlap has the id that its alert links to. */
export const keyOf = ({ code, subject, overlap }: Finding): string =>
  overlap?.incident ?? overlap?.id ?? `${code} ${subject}${overlap ? ` ${Math.round(overlap.from)}` : ''}`;

/** It says that no fault was proven, and how much was seen. */
export const isAllClear = ({ code }: Finding): boolean => code === 'no_overlap' || code === 'no_violation';

/** A finding about the present is a phrase that follows its subject. */
export const sentenceOf = ({ subject, headline }: Finding): string =>
  headline.endsWith('.') ? headline : `${subject === 'check' ? '' : `${subject}: `}${headline}`;

/** Coarse, so that a card does not change under the reader at each refresh. */
function whenOf(finding: Finding, { from, to: now }: Span): string {
  const { focus, overlap } = finding;
  if (isAllClear(finding)) return now - from < RECENT ? `since ${stamp(from).slice(11, 19)} UTC` : 'in the last hour';
  if (!focus || focus.to >= now || overlap?.live) return 'now';
  const minutes = Math.floor((now - focus.to) / 60);
  if (minutes < 1) return 'just now';
  if (minutes < 120) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / (24 * 60))} days ago`;
}

/** The findings as cards. Only the first is open, so that the timeline is never far down. */
export class FindingList {
  readonly element = h('div', { role: 'region', 'aria-label': 'Findings' });
  #limit = SHOWN_AT_FIRST;
  /** The cards that the reader has opened or closed. */
  readonly #isOpen = new Map<string, boolean>();
  #draw = () => {};
  readonly #onShow: (key: string) => void;

  constructor(onShow: (key: string) => void) {
    this.#onShow = onShow;
    addEventListener('beforeprint', () => this.#showMore(Infinity));
  }

  /** `onRecord` is given on the daemon's page, and ends at the present. */
  update(findings: readonly Finding[], selected?: Finding, onRecord?: Span): void {
    this.#draw = () => {
      const cards = findings
        .slice(0, this.#limit)
        .map((finding, index) => this.#card(finding, index === 0, finding === selected, onRecord));
      const rest = findings.slice(this.#limit);
      const critical = rest.filter(({ level }) => level === 'critical').length;
      const label = `Show ${count(rest.length, 'more finding')}${critical > 0 ? `, ${critical} critical` : ''}`;
      const more = button(label, () => this.#showMore(MORE_AT_A_TIME), { 'data-key': 'more' });
      refill(this.element, ...cards, rest.length > 0 && h('p', {}, more));
    };
    this.#draw();
  }

  #showMore(amount: number): void {
    this.#limit += amount;
    this.#draw();
  }

  #card(finding: Finding, isFirst: boolean, isSelected: boolean, onRecord?: Span): HTMLElement {
    const { level, details, remedy, focus } = finding;
    const key = keyOf(finding);
    const show = focus && button('Show on the timeline', () => this.#onShow(key), { class: 'push', 'data-key': key });
    const when = onRecord && h('span', { class: 'muted' }, whenOf(finding, onRecord));
    const headline = h('h3', {}, sentenceOf(finding));
    const points = list(details.concat(remedy ?? []));
    let body: HTMLElement = headline;
    if (points) {
      const summary = h('summary', { 'data-key': `details ${key}` }, headline);
      const folder = h('details', { open: (this.#isOpen.get(key) ?? isFirst) ? '' : undefined }, summary, points);
      summary.addEventListener('click', () => this.#isOpen.set(key, !folder.open));
      body = folder;
    }
    const top = h('div', {}, h('span', { class: 'level' }, level), when, show);
    return h('article', { class: `finding ${level}${isSelected ? ' selected' : ''}` }, top, body);
  }
}
