import type { ClockStatus } from '../../clock/model.ts';
import { middle, radius } from '../../core/bracket.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Duration } from '../../core/time.ts';
import { inFull, signed } from '../../findings/finding.ts';
import { inCluster } from '../../fleet/evidence.ts';
import type { FleetElection } from '../../fleet/model.ts';
import { fleetElections, viewsOf } from '../../fleet/present.ts';
import type { Contract, TtlStatus } from '../../ttl/model.ts';
import type { Survey } from './survey.ts';
import { checkLevelOf, verdictOf } from './verdict.ts';

type Cell = string | number | undefined;

/** A holder's name comes from outside, and must not steer the terminal. */
const printable = (cell: Cell) => String(cell ?? '-').replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '\uFFFD');

function align(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  return cells.map((row) => `  ${row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join('  ')}`.trimEnd());
}

/** Leaves out the columns that have nothing to show. */
function table(title: string, head: string[], rows: Cell[][]): string[] {
  const used = head.map((_, column) => rows.some((row) => row[column] !== undefined));
  const shown = rows.length > 0 ? [head, ...rows].map((row) => row.filter((_, column) => used[column])) : [];
  return [printable(title), ...align(shown), ''];
}

const show = (seconds: Duration | undefined, format = signed) => (seconds === undefined ? undefined : format(seconds));
const within = (bound: Duration) => `±${formatDuration(bound)}`;
const yesNo = (fact: boolean | undefined) => (fact === undefined ? undefined : fact ? 'yes' : 'no');

function clockTable(host: string, { offset, errorBound = 0, sources }: ClockStatus): string[] {
  return table(
    `Clock of ${host}: ${offset === undefined ? 'offset unknown' : `offset ${signed(offset)} ${within(errorBound)}`}`,
    ['SOURCE', 'OFFSET', 'BOUND', 'STATE'],
    sources.map((each) => [each.source, show(each.offset), show(each.errorBound, within), each.excluded ?? 'selected']),
  );
}

function storeSays({ store }: FleetElection): string {
  if (!store) return '';
  const term = store.term === undefined ? '' : `, term ${store.term}`;
  const left = store.leaseLeft === undefined ? '' : `, ${formatDuration(store.leaseLeft)} left`;
  return `: the store names ${store.holders.join(', ') || 'nobody'}${term}${left}`;
}

function electionTable(election: FleetElection): string[] {
  return table(
    `Election ${inCluster(election.name, election.cluster)} (${election.kind})${storeSays(election)}`,
    ['MEMBER', 'CLAIM', 'TERM', 'HOLDER', 'WRITABLE', 'POSITION', 'CLOCK OFFSET', 'SAME SERVER AS'],
    election.members.map(({ name, claim, clockOffset, aliasOf }) => [
      name,
      claim ? (claim.leader ? 'leader' : 'follower') : 'unknown',
      claim?.term,
      yesNo(election.store?.holders.includes(name)),
      yesNo(claim?.writable),
      claim?.position,
      show(clockOffset),
      aliasOf,
    ]),
  );
}

function contractSays(contract: Contract | undefined): string {
  if (!contract) return '';
  const limits = (['early', 'late'] as const).flatMap(
    (side) => show(contract[side], (s) => `${formatDuration(s)} ${side}`) ?? [],
  );
  return `: at most ${limits.join(' or ')}, tolerance ${formatDuration(contract.tolerance)}`;
}

function ttlTable({ name, kind, contract, members }: TtlStatus): string[] {
  const rolesDiffer = members.some(({ writer }) => writer) && members.some(({ writer }) => writer === false);
  return table(
    `TTL ${name} (${kind})${contractSays(contract)}`,
    ['MEMBER', 'WRITER', 'PREDICTED SKEW', 'BOUND', 'CONTRACT'],
    members.map(({ name, writer, predicted, verdict }) => [
      name,
      rolesDiffer ? yesNo(writer) : undefined,
      predicted && signed(middle(predicted)),
      predicted && within(radius(predicted)),
      verdict,
    ]),
  );
}

function agentTable({ agents }: Survey['status']): string[] {
  if (!agents) return [];
  return table(
    `Agents: ${agents.filter(({ fresh }) => fresh).length} of ${agents.length} answer`,
    ['AGENT', 'HOST', 'CLOCK OFFSET', 'STATE'],
    agents.map(({ name, cluster, status, fresh, sameAs }) => [
      inCluster(name, cluster),
      status?.host,
      fresh ? show(status?.clock.offset) : undefined,
      sameAs ? `same as ${sameAs}` : fresh ? 'up' : 'down',
    ]),
  );
}

const VERDICTS = { healthy: 'Healthy.', fault: 'Fault found.', unknown: 'Cannot tell.' };

export function renderText({ status, findings }: Survey): string {
  const rows = findings.flatMap((finding) => [
    [checkLevelOf(finding).toUpperCase(), finding.subject, finding.headline],
    ...finding.details.concat(finding.remedy ?? []).map((line) => ['', '', line]),
  ]);
  return [
    ...clockTable(status.host, status.clock),
    ...agentTable(status),
    ...fleetElections(status).flatMap(electionTable),
    ...viewsOf(status).flatMap((view) => (view.fresh ? view.status.ttl.flatMap(ttlTable) : [])),
    ...(rows.length > 0 ? ['Findings', ...align(rows), ''] : []),
    VERDICTS[verdictOf(findings)],
  ].join('\n');
}

export function renderJson({ status, findings }: Survey): string {
  const listed = findings.map((finding) => {
    const { code, subject, overlap } = finding;
    return { level: checkLevelOf(finding), code, subject, message: inFull(finding), overlap };
  });
  const elections = fleetElections(status).map(({ key: _, ...election }) => election);
  return JSON.stringify({ verdict: verdictOf(findings), findings: listed, ...status, elections }, undefined, 2);
}
