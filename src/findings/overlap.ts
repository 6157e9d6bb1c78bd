import { largest } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import { type Cause, isSplitBrain, type Overlap, type Party, weightOf } from '../fleet/model.ts';
import type { Finding } from './model.ts';
import { thresholds } from './thresholds.ts';
import { BASIS, count, lengthInWords, moment, named, some, subject } from './words.ts';

const nameOf = ({ member, host }: Party) => named({ name: member, host });
const amount = (position: number) => position.toLocaleString('en');

function story({ from, parties }: Overlap): string {
  if (!parties) return `It began at ${moment(from)}.`;
  const back = parties.find(({ silentFor }) => silentFor !== undefined);
  const other = parties.find((party) => party !== back) as Party;
  if (back) {
    const began = from - other.ledFor;
    return `${nameOf(other)} began to lead at ${moment(began)}, while ${nameOf(back)} gave no answer. ${back.member} came back ${formatDuration(back.backAfter ?? 0)} later, still leading.`;
  }
  const [first, second] = parties;
  if (second.ledLonger) return `At ${moment(from)}, ${nameOf(first)} and ${nameOf(second)} were both found leading.`;
  const began = from - second.ledFor;
  if (second.unseenFor !== undefined)
    return `At ${moment(began)}, ${nameOf(second)} was found leading beside ${nameOf(first)}. It may have begun up to ${formatDuration(second.unseenFor)} earlier, unseen.`;
  const had = `${first.ledLonger ? 'at least ' : ''}${formatDuration(Math.max(0, first.ledFor - second.ledFor))}`;
  return `At ${moment(began)}, ${nameOf(second)} claimed the lead while ${nameOf(first)} had led for ${had}.`;
}

function whoIsStale({ stale, successor, evidence, parties, holders, ongoing }: Overlap): string {
  const party = (member?: string) => parties?.find((each) => each.member === member);
  switch (evidence) {
    case 'store':
      return `The stale one is ${stale}: the store named ${holders?.length ? some(holders) : 'another'} while it claimed.`;
    case 'unclaimed':
      return `The stale one is ${stale}: it took writes without itself claiming the lead.`;
    case 'term':
      return `The stale one is ${stale}: it has term ${party(stale)?.term}, and ${successor} has term ${party(successor)?.term}.`;
    case 'silence':
      return `The stale one is ${stale}: it came back from silence while ${successor} already led.`;
    case 'gave_way':
      return `${stale} has since given way, and ${successor} went on.`;
    default: {
      const named = holders && ` The store ${ongoing ? 'names' : 'named'} ${some(holders) || 'nobody'}`;
      const pending = named
        ? `${named}${ongoing ? ", which is not yet checked against the members' claims" : ''}.`
        : '';
      return `Which one is stale cannot be told${ongoing ? ' so far' : ''}.${pending}`;
    }
  }
}

/** Terms stand here only if they decided nothing. */
export function facts({ parties, evidence }: Overlap): string[] {
  return (parties ?? []).flatMap(({ member, term, timeline, moved, wrote }) => {
    const during = wrote === undefined ? '' : `, ${amount(wrote)} of that during the overlap`;
    const known = [
      timeline !== undefined && `is on timeline ${timeline}`,
      term !== undefined && evidence !== 'term' && `has term ${term}`,
      moved !== undefined && `has moved its write position by ${amount(moved)} since the two parted${during}`,
      moved === undefined && wrote !== undefined && `moved its write position by ${amount(wrote)} during the overlap`,
    ].filter((fact) => fact !== false);
    return known.length > 0 ? [`${member} ${known.join(' and ')}.`] : [];
  });
}

function causeInWords({ member, type, size, before = 0, text = '' }: Cause, { members }: Overlap): string {
  const length = formatDuration(Math.abs(size));
  if (type === 'silence') return `${member} gave no answer for ${length}, as in a pause, a crash or a partition`;
  const other = members.find((name) => name !== member);
  if (type === 'skew') return `${member}'s clock was ${length} ${size > 0 ? 'ahead of' : 'behind'} ${other}'s`;
  return `${subject(member, { text })}, ${formatDuration(Math.abs(before))} ${before >= 0 ? 'before' : 'after'} the overlap began`;
}

function clockCoverage({ member, host, clockWatched, clockPending }: Party, searched: number): string {
  if (clockWatched === undefined) {
    const why =
      host === undefined ? 'its host is not known; set "host" on the member' : `nothing was read from ${host}`;
    return `${member}'s clock was not watched: ${why}.`;
  }
  if (clockPending)
    return `${host ?? member} has not been heard since the overlap began, so what ${member}'s clock did is not known yet.`;
  const whole = `the ${formatDuration(searched)} before`;
  const span =
    clockWatched >= searched - 1
      ? whole
      : `the ${formatDuration(Math.max(0, clockWatched))} that it was watched, of ${whole}`;
  return `No step of ${member}'s clock was seen in ${span}.`;
}

export function causes(overlap: Overlap): string[] {
  const { causes: found = [], parties = [], searched = 0 } = overlap;
  const told = found.map((cause, index) => {
    const weight = index > 0 ? 'Also:' : weightOf(cause) >= thresholds.clockJump ? 'Likely cause:' : 'Possible cause:';
    return `${weight} ${causeInWords(cause, overlap)}.`;
  });
  if (found.some(({ type }) => type !== 'silence')) return told;
  return [...told, ...parties.map((party) => clockCoverage(party, searched))];
}

function state({ live, ongoing, to }: Overlap): string {
  if (live) return 'It is still going on.';
  return ongoing
    ? `Both were last seen leading at ${moment(to)}, so it may still be going on.`
    : `It is over: both were last seen leading at ${moment(to)}.`;
}

function caveat({ certainty, fenced, basis, assumes, mayBeOneServer }: Overlap): string {
  if (certainty === 'apparent')
    return "This is no proof: only the hosts' wall clocks align them. Add --prometheus, or give a hub or the daemons' URLs.";
  if (fenced) return "The system refuses the stale member's writes, so this is no split brain.";
  const assumed =
    assumes === undefined
      ? ''
      : ` Both answered late, so this assumes that nobody led for less than ${formatDuration(assumes)}.`;
  const twins = mayBeOneServer ? ' Neither says which server it is, so the two could be one under two addresses.' : '';
  return `The bounds rest on ${BASIS[basis]}.${assumed}${twins}`;
}

function remedy({ ongoing, fenced, stale, evidence }: Overlap): string {
  if (fenced)
    return ongoing
      ? `Reconnect or restart ${stale}, which may serve stale reads.`
      : 'Look for stale reads in that time.';
  if (!ongoing) return 'Look for conflicting writes in that time.';
  if (stale !== undefined && evidence !== 'gave_way') return `Check that both still lead, then stop or fence ${stale}.`;
  return 'Stop neither until you have found out which should lead: stopping the wrong one loses its writes.';
}

/** The one wording of an overlap that is more than possible. The gravest facts come first, since an alert is cut short. */
function overlapFinding(election: string, overlap: Overlap): Finding {
  const { certainty, fenced, live, members, from, to } = overlap;
  const led = certainty !== 'proven' ? 'seem to have both led' : live ? 'have both led' : 'both led';
  const earliestCause = Math.max(0, ...(overlap.causes ?? []).slice(0, 1).map(({ before = 0 }) => before));
  return {
    level: isSplitBrain(overlap) ? 'critical' : 'warning',
    code: certainty !== 'proven' ? 'apparent_overlap' : fenced ? 'superseded_leader' : 'multiple_leaders',
    subject: `election ${election}`,
    headline: `In ${election}, ${members.join(' and ')} ${led} ${lengthInWords(overlap)}.`,
    details: [
      story(overlap),
      state(overlap),
      whoIsStale(overlap),
      ...causes(overlap),
      ...facts(overlap),
      caveat(overlap),
    ],
    remedy: remedy(overlap),
    focus: { from: from - earliestCause, to },
    overlap,
  };
}

/** Overlaps, oldest first, in groups that have less than a quiet minute inside them. */
export function incidentsOf(overlaps: readonly Overlap[]): Overlap[][] {
  const incidents: Overlap[][] = [];
  let end = -Infinity;
  for (const overlap of overlaps) {
    if (overlap.from - end < thresholds.quietBetweenIncidents) incidents.at(-1)?.push(overlap);
    else incidents.push([overlap]);
    end = Math.max(end, overlap.to);
  }
  return incidents;
}

export const membersIn = (overlaps: readonly Overlap[]): string[] =>
  [...new Set(overlaps.flatMap(({ members }) => members))].sort();

/** One finding for an incident, as there is one page for it. The first overlap that goes on speaks for it, or else the longest. */
export function incidentFinding(election: string, overlaps: readonly Overlap[]): Finding {
  const gravest = overlaps.find(({ live }) => live) ?? (largest(overlaps, ({ length }) => length.lo) as Overlap);
  const finding = overlapFinding(election, gravest);
  if (overlaps.length === 1) return finding;
  const among = membersIn(overlaps).length > 2 ? ` among ${some(membersIn(overlaps))}` : '';
  const others = `It is one of ${count(overlaps.length, 'overlap')}${among} from ${moment(overlaps[0]?.from ?? 0)} on.`;
  return { ...finding, details: finding.details.toSpliced(3, 0, others) };
}
