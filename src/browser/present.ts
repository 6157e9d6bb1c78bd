import type { ClockStatus } from '../clock/model.ts';
import { type Bracket, middle } from '../core/bracket.ts';
import { formatDuration } from '../core/duration.ts';
import type { Status } from '../daemon/model.ts';
import { gravestFirst } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { count, moment } from '../findings/words.ts';
import { inCluster } from '../fleet/evidence.ts';
import type { FleetElection, Time } from '../fleet/model.ts';
import { fleetElections, viewsOf } from '../fleet/present.ts';
import type { TtlStatus } from '../ttl/model.ts';
import { button, h, refill, row } from './dom.ts';
import { matcher } from './visible.ts';

/** One fact. `names` are what a filter finds it by. */
interface Chip {
  text: string;
  tone?: 'leads' | Finding['level'];
  /** As the findings about it have it, if it has any of its own. */
  subject?: string;
  names?: (string | undefined)[];
}

interface Row {
  name: string;
  /** As the findings about it have it. */
  subject?: string;
  chips: Chip[];
}

const ROWS_AT_FIRST = 7;
const CHIPS_AT_FIRST = 6;
const MORE_AT_A_TIME = 200;

const off = (seconds: number, ifPositive: string, ifNegative: string) =>
  `${formatDuration(Math.abs(seconds))} ${seconds < 0 ? ifNegative : ifPositive}`;

const expiryOf = (skew: Bracket) =>
  skew.lo <= 0 && skew.hi >= 0
    ? `expires within ${formatDuration(Math.max(-skew.lo, skew.hi))} of the deadline`
    : `expires ${off(middle(skew), 'late', 'early')}`;

function electionRow({ name: election, cluster, members, store, ledFor }: FleetElection): Row {
  const chips = members.map(({ name, host, claim }): Chip => {
    const names = [name, host];
    if (!claim) return { names, tone: 'unknown', text: `${name} is not seen` };
    if (!claim.leader) return { names, text: `${name} follows${claim.writable ? ', and takes writes' : ''}` };
    const since = ledFor[name];
    const leads = since === undefined ? 'leads' : `has led for ${formatDuration(Math.round(since))}`;
    return { names, tone: 'leads', text: `${name} ${leads}${claim.term === undefined ? '' : `, term ${claim.term}`}` };
  });
  if (store) chips.unshift({ text: `store: ${store.holders.join(' and ') || 'free'}` });
  const name = inCluster(election, cluster);
  return { name, subject: `election ${name}`, chips };
}

/** `on` is how a finding names the agent that sees the store. */
const ttlRow = ({ name: store, members }: TtlStatus, on: string): Row => ({
  name: store + on,
  subject: `ttl ${store}${on}`,
  chips: members.map(({ name, host, observed, predicted, clockOffset = 0 }) => {
    const skew = predicted ?? observed;
    const clock =
      Math.abs(clockOffset) > thresholds.clockOffset ? `, clock ${off(clockOffset, 'behind', 'ahead')}` : '';
    return {
      names: [name, host],
      subject: `ttl ${store}/${name}${on}`,
      text: `${name} ${skew ? expiryOf(skew) : 'is not measured'}${clock}`,
    };
  }),
});

function clockRow(host: string, { offset, errorBound = 0 }: ClockStatus, on: string): Row {
  const text =
    offset === undefined ? 'offset not measured' : `${off(offset, 'behind', 'ahead')} ± ${formatDuration(errorBound)}`;
  return { name: `Clock of ${host}`, subject: `clock${on}`, chips: [{ text }] };
}

function agentsRow({ agents }: Status): Row[] {
  if (!agents) return [];
  const distinct = agents.filter(({ sameAs }) => !sameAs);
  const down = distinct
    .filter(({ fresh }) => !fresh)
    .map(({ name, cluster, status }): Chip => {
      const address = inCluster(name, cluster);
      return { names: [address, status?.host], tone: 'unknown', text: `${status?.host ?? address} is down` };
    });
  const answering = `${(distinct.length - down.length).toLocaleString('en')} of ${count(distinct.length, 'agent')} up`;
  return [{ name: 'Agents', chips: [{ text: answering }, ...down] }];
}

function rowsOf(status: Status): Row[] {
  const daemons = viewsOf(status)
    .filter(({ fresh }) => fresh)
    .map(({ status: seen, cluster }) => {
      const host = inCluster(seen.host, cluster);
      return { seen, host, on: seen === status ? '' : ` on ${host}` };
    });
  return [
    ...fleetElections(status).map(electionRow),
    ...daemons.flatMap(({ seen, on }) => seen.ttl.map((store) => ttlRow(store, on))),
    ...daemons.map(({ seen, host, on }) => clockRow(host, seen.clock, on)),
  ];
}

/** What each thing that is watched is doing now. It states facts: a row's level is that of the findings about it. */
export class PresentPanel {
  readonly #heading = h('h2', {}, 'Now');
  readonly #body = h('div', {}, 'Loading…');
  readonly element = h('section', { 'aria-label': 'Now' }, this.#heading, this.#body);
  #rows: (Row & { worst?: Finding })[] = [];
  #filter = '';
  #maxRows = ROWS_AT_FIRST;
  readonly #maxChips = new Map<string, number>();

  update(status: Status, findings: readonly Finding[], filter: string): void {
    // An overlap that has ended is still a finding, but no longer the state of its election.
    const current = findings.filter(({ level, overlap }) => level !== 'ok' && (!overlap || overlap.ongoing));
    const bySubject = Map.groupBy(current, ({ subject }) => subject);
    const about = ({ subject = '' }: Row | Chip) => bySubject.get(subject) ?? [];
    const rows = rowsOf(status).map((each) => ({
      ...each,
      chips: each.chips.map((chip) => ({ ...chip, tone: about(chip)[0]?.level ?? chip.tone })),
      worst: [each, ...each.chips].flatMap(about).sort(gravestFirst)[0],
    }));
    rows.sort(({ worst: a }, { worst: b }) => (a && b ? gravestFirst(a, b) : Number(!a) - Number(!b)));
    this.#rows = [...agentsRow(status), ...rows];
    this.#heading.textContent = 'Now';
    this.filter(filter);
  }

  markOutdated(last?: Time): void {
    this.#heading.textContent = last === undefined ? 'Not known' : `Last known, at ${moment(last)}`;
    if (last === undefined) refill(this.#body);
  }

  filter(filter = this.#filter): void {
    this.#filter = filter;
    const matches = matcher(filter);
    const rows = this.#rows.filter(({ name, chips }) => matches(name, ...chips.flatMap(({ names = [] }) => names)));
    const rest = rows.length - this.#maxRows;
    const showMore = () => {
      this.#maxRows += MORE_AT_A_TIME;
      this.filter();
    };
    refill(
      this.#body,
      rows.length === 0 && 'Nothing matches.',
      h('table', { class: 'now' }, ...rows.slice(0, this.#maxRows).map((each) => this.#row(each, each.worst))),
      rest > 0 && button(`${count(rest, 'more row')}, none worse`, showMore, { class: 'link', 'data-key': 'rows' }),
    );
  }

  #row({ name, chips }: Row, worst?: Finding): HTMLElement {
    const matches = matcher(this.#filter);
    const rank = ({ tone, names }: Chip) =>
      (tone === 'leads' ? 8 : 0) + (names ? 2 * Number(matches(...names)) : 4) + Number(tone !== undefined);
    const limit = this.#maxChips.get(name) ?? CHIPS_AT_FIRST;
    const shown = chips
      .toSorted((a, b) => rank(b) - rank(a))
      .slice(0, limit)
      .map(({ tone = '', text }) => h('span', { class: `chip ${tone}` }, text));
    const showMore = () => {
      this.#maxChips.set(name, limit + MORE_AT_A_TIME);
      this.filter();
    };
    const more = chips.length > limit && button(`${chips.length - limit} more`, showMore, { 'data-key': name });
    const level = worst && h('span', { class: `level ${worst.level}` }, worst.level);
    return row({}, h('div', {}, name, level), h('div', { class: 'chips' }, ...shown, more));
  }
}
