import type { Finding } from '../findings/model.ts';
import { incidentFinding } from '../findings/overlap.ts';
import type { Time, Timeline } from '../fleet/model.ts';
import type { Section } from '../report/model.ts';
import { EVENT_COLUMNS } from '../report/post-mortem.ts';
import { Address } from './address.ts';
import { h, list, row, table } from './dom.ts';
import { FindingList, keyOf } from './finding-list.ts';
import { TimelinePanel } from './timeline-panel.ts';

export function sectionElement({ heading, note, items = [], table: cells }: Section): HTMLElement {
  const rows = cells?.rows.map((each) => row({}, ...each)) ?? [];
  return h(
    'section',
    { 'aria-label': heading },
    h('h2', {}, heading),
    note && h('p', { class: 'muted' }, note),
    list(items),
    cells && table(cells.head, rows, { class: cells.head === EVENT_COLUMNS ? 'events' : undefined }),
  );
}

/** The finding that a key names. An overlap may have none in the list, which tells only so many of each election. */
function findByKey(key: string, findings: readonly Finding[], { groups }: Timeline): Finding | undefined {
  const listed = findings.find((finding) => keyOf(finding) === key);
  if (listed) return listed;
  for (const { name, overlaps } of groups) {
    const named = overlaps.filter(({ id, incident }) => id === key || incident === key);
    if (named.length > 0) return incidentFinding(name, named);
  }
  return undefined;
}

/** All that the daemon's page and a report file have in common: the findings, the filter and the timeline. */
export class ReportView {
  readonly address = new Address();
  readonly findings = new FindingList((selected) => {
    this.address.change({ selected, window: undefined, filter: '' });
    this.panel.element.scrollIntoView();
  });
  readonly panel = new TimelinePanel(this.address, (selected) => {
    this.address.change({ selected, window: this.panel.span });
    this.findings.element.scrollIntoView();
  });
  readonly filter = h('input', {
    type: 'search',
    class: 'push',
    size: 34,
    placeholder: 'Filter by election, member or host',
    'aria-label': 'Filter by election, member or host',
  });
  /** The address names a finding that is not there. */
  isSelectionMissing = false;
  #draw = () => {};

  constructor() {
    this.filter.addEventListener('input', () => this.address.change({ filter: this.filter.value }));
    this.address.addEventListener('choose', () => this.#draw());
  }

  /** `now` is given on the daemon's page. */
  update(findings: readonly Finding[], timeline: Timeline, now?: Time): void {
    this.#draw = () => {
      const { selected: key, filter } = this.address.view;
      const selected = key === undefined ? undefined : findByKey(key, findings, timeline);
      const ordered = selected ? [selected, ...findings.filter((each) => keyOf(each) !== keyOf(selected))] : findings;
      this.isSelectionMissing = key !== undefined && !selected;
      this.filter.value = filter;
      this.findings.update(ordered, selected, now === undefined ? undefined : { from: timeline.from, to: now });
      const [first] = ordered;
      this.panel.update(timeline, selected ?? (first?.level === 'ok' ? undefined : first), now !== undefined);
    };
    this.#draw();
  }
}
