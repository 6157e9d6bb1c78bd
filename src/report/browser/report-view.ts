import type { Finding, Report } from '../timeline.js';
import { alignmentRow, count } from '../words.js';
import { button, h, list, refill, row, table } from './dom.js';
import { TimelinePanel } from './timeline-panel.js';

const MAX_FINDINGS = 3;
const MAX_HOSTS = 200;

/** All that the daemon's page and a report file have in common. */
export class ReportView {
  readonly panel = new TimelinePanel();
  readonly findings = h('div', { role: 'region', 'aria-label': 'Findings' });
  readonly #more = h('div', { role: 'region', 'aria-label': 'More findings' });
  readonly #unseen = h('section', { 'aria-label': 'What could not be seen' });
  readonly #alignment = h('section', { 'aria-label': 'Alignment' });
  readonly below = [
    this.panel.elements[0] as HTMLElement,
    this.#more,
    this.#unseen,
    ...this.panel.elements.slice(1),
    this.#alignment,
  ];
  #findings: Finding[] = [];

  update({ findings, unseen, timeline }: Report): void {
    this.#findings = findings;
    const cards = findings.map((finding, index) => this.#card(finding, index));
    const rest = cards.length - MAX_FINDINGS;
    refill(
      this.findings,
      ...cards.slice(0, MAX_FINDINGS),
      rest > 0 && h('p', { class: 'muted' }, `${count(rest, 'more finding')} below the timeline.`),
    );
    refill(this.#more, ...cards.slice(MAX_FINDINGS));
    refill(this.#unseen, h('h2', {}, 'What could not be seen'), list(unseen) || 'No blind spot is on record.');
    const hosts = timeline.hosts
      .toSorted((a, b) => (b.uncertainty ?? 1e9) - (a.uncertainty ?? 1e9))
      .slice(0, MAX_HOSTS);
    refill(
      this.#alignment,
      h('h2', {}, 'How the hosts were aligned'),
      table(
        ['Host', 'By', 'To within'],
        hosts.map((host) => row({}, ...alignmentRow(host))),
      ),
    );
    this.#alignment.hidden = hosts.length < 2;
    this.panel.update(timeline, findings[0]?.level === 'ok' ? undefined : findings[0]?.focus);
  }

  #card({ level, headline, details, focus }: Finding, index: number): HTMLElement {
    // A card that looks the same is kept through an update, so it must look its finding up afresh.
    const show = () => this.panel.show(this.#findings[index]?.focus ?? { from: 0, to: 0 });
    const heading = h(
      'div',
      {},
      h('span', { class: 'level' }, level),
      h('h3', {}, headline),
      focus && button('Show', show, { class: 'push', 'data-key': index }),
    );
    return h('article', { class: `finding ${level}` }, heading, list(details));
  }
}
