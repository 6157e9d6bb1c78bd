import type { ClockStatus } from '../clock/model.ts';
import { middle } from '../core/bracket.ts';
import { formatDuration } from '../core/duration.ts';
import type { Status } from '../daemon/model.ts';
import type { MemberStatus } from '../election/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { count } from '../findings/words.ts';
import { inCluster } from '../fleet/evidence.ts';
import type { FleetElection } from '../fleet/model.ts';
import { fleetElections } from '../fleet/present.ts';
import type { TtlStatus } from '../ttl/model.ts';
import { h, row } from './dom.ts';

type Tone = 'critical' | 'warning' | 'leads' | 'ok' | 'plain';
type Chip = [tone: Tone, text: string];

const TONES: Tone[] = ['critical', 'warning', 'leads', 'ok', 'plain'];
const MAX_ROWS = 12;
const MAX_CHIPS = 10;

const off = (seconds: number, ifPositive: string, ifNegative: string) =>
  `${formatDuration(Math.abs(seconds))} ${seconds < 0 ? ifNegative : ifPositive}`;

function electionChips({ members, store, ledFor, overlaps, normallyFree, expectedMembers }: FleetElection): Chip[] {
  const split = overlaps.some(({ live, fenced }) => live && !fenced);
  const chips = members.map(({ name, claim, stale }: MemberStatus): Chip => {
    if (!claim) return ['warning', `${name} is not seen`];
    if (!claim.leader) return ['plain', `${name} follows${claim.writable ? ', and takes writes' : ''}`];
    const since = ledFor[name];
    const facts = [
      since !== undefined && ` for ${formatDuration(Math.round(since))}`,
      claim.term !== undefined && `, term ${claim.term}`,
      stale && ', against the store',
    ];
    return [
      split || stale ? 'critical' : 'leads',
      `${name} ${since === undefined ? 'leads' : 'has led'}${facts.filter(Boolean).join('')}`,
    ];
  });
  const allFollow = members.length >= expectedMembers && members.every(({ claim }) => claim && !claim.leader);
  if (allFollow && members.length > 0) chips.push([normallyFree ? 'plain' : 'warning', 'no leader']);
  if (store)
    chips.push([store.holders.length > 1 ? 'warning' : 'plain', `store: ${store.holders.join(' and ') || 'free'}`]);
  return chips;
}

const ttlChips = ({ members }: TtlStatus): Chip[] =>
  members.map(({ name, verdict, observed, predicted }) => {
    const skew = predicted ?? observed;
    if (verdict !== 'violated')
      return verdict === 'met' ? ['ok', `${name} is in contract`] : ['plain', `${name}: no verdict`];
    const worst = observed && skew && Math.abs(middle(observed)) > Math.abs(middle(skew)) ? observed : skew;
    return ['critical', `${name} breaks the contract${worst ? `: ${off(middle(worst), 'late', 'early')}` : ''}`];
  });

function clockChips({ offset, errorBound = 0, sources }: ClockStatus): Chip[] {
  const verdict: Chip =
    offset === undefined
      ? ['plain', 'offset not measured']
      : [
          Math.abs(offset) - errorBound > thresholds.clockOffset ? 'warning' : 'ok',
          `${off(offset, 'behind', 'ahead')} ± ${formatDuration(errorBound)}`,
        ];
  const said = ({ offset, excluded }: ClockStatus['sources'][number]) =>
    excluded ?? (offset === undefined ? 'no measurement' : off(offset, 'behind', 'ahead'));
  return [verdict, ...sources.map((source): Chip => ['plain', `${source.source}: ${said(source)}`])];
}

/** One row for each thing watched, the worst first. */
export function presentState(status: Status): (Node | false)[] {
  const failing = status.probes.flatMap(({ probe, target, failure }): Chip[] =>
    failure?.since === undefined ? [] : [['warning', `${probe} ${target}: ${failure.message}`]],
  );
  const rank = (chip?: Chip) => TONES.indexOf(chip?.[0] ?? 'plain');
  const rows = [
    ...fleetElections(status).map((election) => ({
      name: inCluster(election.name, election.cluster),
      chips: electionChips(election),
    })),
    ...status.ttl.map((store) => ({ name: store.name, chips: ttlChips(store) })),
    { name: `Clock of ${status.host}`, chips: clockChips(status.clock) },
    ...(failing.length > 0 ? [{ name: 'Failing probes', chips: failing }] : []),
  ];
  for (const { chips } of rows) chips.sort((a, b) => rank(a) - rank(b));
  rows.sort((a, b) => Math.min(2, rank(a.chips[0])) - Math.min(2, rank(b.chips[0])));
  const tableOf = (some: typeof rows) =>
    h(
      'table',
      {},
      ...some.map(({ name, chips }) => {
        const shown = chips.slice(0, MAX_CHIPS).map(([tone, text]) => h('span', { class: `chip ${tone}` }, text));
        return row(
          {},
          name,
          h('div', { class: 'chips' }, ...shown, chips.length > MAX_CHIPS && `and ${chips.length - MAX_CHIPS} more`),
        );
      }),
    );
  const rest = rows.length - MAX_ROWS;
  return [
    tableOf(rows.slice(0, MAX_ROWS)),
    rest > 0 && h('p', { class: 'muted' }, `${count(rest, 'more row')}, none worse than these.`),
  ];
}
