import type { Finding, Report } from '../findings/model.ts';
import { alignmentRow, count } from '../findings/words.ts';
import type { Span } from '../fleet/model.ts';
import { button, h, list, refill, row, table } from './dom.ts';
import { TimelinePanel } from './timeline-panel.ts';

const FINDINGS_ON_TOP = 3;
const MAX_FINDINGS = 100;
const MAX_HOSTS = 200;

/** All that the daemon's page and a report file have in common. */
export class ReportView {
  readonly panel = new TimelinePanel();
  readonly findings = h('div', { role: 'region', 'aria-label': 'Findings' });
  readonly #more = h('div', { role: 'region', 'aria-label': 'More findings' });
  readonly #unseen = h('section', { 'aria-label': 'What could not be seen' });
  readonly #alignment = h('section', { 'aria-label': 'Alignment' });
  readonly below = [this.panel.chart, this.#more, this.#unseen, this.panel.events, this.#alignment];
  #findings: Finding[] = [];

  /** `earlier` findings go below the timeline. With nothing to point at, it opens on the last `recent` seconds. */
  update({ findings, unseen, timeline }: Report, earlier: Finding[] = [], recent = Infinity): void {
    this.#findings = [...findings.slice(0, MAX_FINDINGS), ...earlier.slice(0, MAX_FINDINGS)];
    const cards = this.#findings.map((finding, index) => this.#card(finding, index));
    const earlierCards = cards.splice(Math.min(findings.length, MAX_FINDINGS));
    const rest = findings.length - FINDINGS_ON_TOP;
    const pointer = rest > 0 && h('p', { class: 'muted' }, `${count(rest, 'more finding')}: see below the timeline.`);
    refill(this.findings, ...cards.slice(0, FINDINGS_ON_TOP), pointer);
    refill(this.#more, ...cards.slice(FINDINGS_ON_TOP), earlier.length > 0 && h('h2', {}, 'Earlier'), ...earlierCards);
    refill(this.#unseen, h('h2', {}, 'What could not be seen'), list(unseen) || 'No blind spot is on record.');

    const worstFirst = timeline.hosts.toSorted((a, b) => (b.uncertainty ?? 1e9) - (a.uncertainty ?? 1e9));
    const rows = worstFirst.slice(0, MAX_HOSTS).map((host) => row({}, ...alignmentRow(host)));
    refill(this.#alignment, h('h2', {}, 'How the hosts were aligned'), table(['Host', 'By', 'To within'], rows));
    this.#alignment.hidden = new Set(timeline.hosts.map(({ host }) => host)).size < 2;
    const [first] = findings;
    this.panel.update(timeline, (first?.level !== 'ok' && first?.focus) || recent);
  }

  #card({ level, headline, details, remedy, focus }: Finding, index: number): HTMLElement {
    // A card that looks the same is kept through an update, so it must look its finding up afresh.
    const show = () => this.panel.show(this.#findings[index]?.focus as Span);
    const action = focus && button('Show', show, { class: 'push', 'data-key': index });
    const heading = h('div', {}, h('span', { class: 'level' }, level), h('h3', {}, headline), action);
    return h('article', { class: `finding ${level}` }, heading, list(details.concat(remedy ?? [])));
  }
}
