import type { Finding } from '../findings/model.ts';
import { causes, facts } from '../findings/overlap.ts';
import { alignmentRow, count, moment, stamp } from '../findings/words.ts';
import { LOOKBACK } from '../fleet/causes.ts';
import { CLOCKS, type Group, type Overlap, type Span, type Timeline, touches } from '../fleet/model.ts';
import { abridge, type Entry, eventsIn } from './event-list.ts';
import type { FiredAlert, IncidentReport, Section } from './model.ts';
import { expiryRemedies, remediesFor } from './remedies.ts';

/** Further incidents are told by their findings alone. */
const INCIDENTS_IN_FULL = 5;
const MAX_INCIDENT_EVENTS = 40;
const MAX_EVENTS = 200;
const MAX_HOSTS = 20;
/** An incident's timeline takes in this many seconds on either side, for what led up to it and for its alert. */
const CONTEXT = 60;
const NO_BLIND_SPOT = 'No blind spot is on record.';

interface Incident {
  finding: Finding;
  overlap: Overlap;
  group: Group;
}

function incidentsIn({ findings, timeline }: IncidentReport): Incident[] {
  return findings
    .values()
    .flatMap((finding) => {
      const { overlap, subject } = finding;
      const group = overlap && timeline.groups.find(({ kind, name }) => subject === `${kind} ${name}`);
      return overlap && group ? [{ finding, overlap, group }] : [];
    })
    .take(INCIDENTS_IN_FULL)
    .toArray();
}

function impactOf(overlap: Overlap): string[] {
  const { from, to, length, ongoing, unseenStart, certainty, members, parties = [] } = overlap;
  const seen = `${certainty === 'proven' ? 'were both seen leading' : 'seem to have both led'} from ${stamp(from)} to ${stamp(to)} UTC`;
  // All that is unknown of its length may lie at either end.
  const slack = length.hi - Math.min(length.lo, to - from);
  const outer = ongoing
    ? 'Its end was not seen, so any later write may be affected too.'
    : unseenStart
      ? 'Its start was not seen, so any earlier write may be affected too.'
      : `Work that only the leader may do could have been done twice between ${stamp(from - slack)} and ${stamp(to + slack)} UTC.`;
  const isWritingKnown = parties.some(({ wrote, moved }) => (wrote ?? moved) !== undefined);
  return [
    `${members.join(' and ')} ${seen}.`,
    ...(overlap.fenced ? [] : [outer]),
    ...facts(overlap),
    ...(isWritingKnown || overlap.fenced ? [] : ['How much each wrote is not known: no write position is on record.']),
  ];
}

const alertEntry = ({ name, about, from, to, open }: FiredAlert): Entry => ({
  from,
  to,
  open,
  where: 'Prometheus',
  tone: 'alarm',
  text: () => `${name} fired${about && ` for ${about}`}`,
});

/** The election's events around an incident, those of its members' hosts, and its alerts. */
function entriesOf({ finding, overlap, group }: Incident, { timeline, alerts = [] }: IncidentReport): Entry[] {
  const { from, to } = finding.focus ?? overlap;
  const span: Span = { from: from - CONTEXT, to: to + CONTEXT };
  const hosts = new Set(group.lanes.filter(({ name }) => overlap.members.includes(name)).map(({ host }) => host));
  const clocks = timeline.groups
    .filter(({ name }) => name === CLOCKS)
    .map((clock) => ({ ...clock, lanes: clock.lanes.filter(({ name }) => hosts.has(name)) }));
  const own = alerts.filter((alert) => touches(alert, span) && [alert.election, alert.about].includes(group.name));
  return eventsIn({ groups: [group, ...clocks] }, span)
    .filter(({ routine }) => !routine)
    .concat(own.map(alertEntry));
}

export const EVENT_COLUMNS = ['From (UTC)', 'To', 'Where', 'What'];

/** The end leaves out the date, unless that differs from the start's. */
export function eventCells({ from, to, open, where, text }: Entry): string[] {
  const [start, end] = [stamp(from), stamp(to)];
  const until = end.slice(start.slice(0, 10) === end.slice(0, 10) ? 11 : 0);
  return [start, open ? `${until} or later` : to > from ? until : '', where, text()];
}

function eventTable(heading: string, entries: Entry[], limit: number): Section[] {
  const { shown, note } = abridge(
    entries.toSorted((a, b) => a.from - b.from),
    limit,
  );
  return shown.length > 0 ? [{ heading, note, table: { head: EVENT_COLUMNS, rows: shown.map(eventCells) } }] : [];
}

/** With one observer there is nothing to align. */
export function alignmentSection({ hosts }: Timeline): Section[] {
  if (new Set(hosts.map(({ host }) => host)).size < 2) return [];
  const worstFirst = hosts.toSorted((a, b) => (b.uncertainty ?? 1e9) - (a.uncertainty ?? 1e9));
  return [
    {
      heading: 'How the hosts were aligned',
      note: hosts.length > MAX_HOSTS ? `The ${MAX_HOSTS} least exact of ${count(hosts.length, 'host')}.` : undefined,
      table: { head: ['Host', 'By', 'To within'], rows: worstFirst.slice(0, MAX_HOSTS).map(alignmentRow) },
    },
  ];
}

/** The report as the draft of a post-mortem. A finding that has sections of its own does not repeat what they say. */
export function postMortem(report: IncidentReport): { findings: Finding[]; sections: Section[] } {
  const { timeline, unseen, alerts } = report;
  const incidents = incidentsIn(report);
  const titled = (heading: string, { group, overlap }: Incident) =>
    incidents.length > 1 ? `${heading}: ${group.name}, ${moment(overlap.from)}` : heading;
  const keyOf = ({ from, where, text }: Entry) => `${from} ${where} ${text()}`;

  const told = new Set<string>();
  const accounts = incidents.flatMap((incident): Section[] => {
    const entries = entriesOf(incident, report);
    for (const entry of entries) if (entry.tone !== 'plain') told.add(keyOf(entry));
    return [
      { heading: titled('Impact', incident), items: impactOf(incident.overlap) },
      ...eventTable(titled('Timeline', incident), entries, MAX_INCIDENT_EVENTS),
      { heading: titled('Cause', incident), items: causes(incident.overlap) },
    ];
  });
  const remedies = incidents.map((incident) => ({
    heading: titled('Remedy', incident),
    items: [incident.finding.remedy ?? [], remediesFor(incident.overlap)].flat(),
  }));
  const broken = new Set(report.findings.flatMap(({ code, subject }) => (code === 'expiry_contract' ? subject : [])));
  const storeRemedies = timeline.groups
    .filter(({ kind, name }) => broken.has(`${kind} ${name}`))
    .slice(0, INCIDENTS_IN_FULL)
    .map((store) => ({ heading: `Remedy: ${store.name}`, items: expiryRemedies(store) }));
  const all = eventsIn(timeline, { from: timeline.from - LOOKBACK, to: timeline.to }).concat(
    (alerts ?? []).map(alertEntry),
  );
  const others = incidents.length > 0 ? all.filter((entry) => entry.tone !== 'plain' && !told.has(keyOf(entry))) : [];
  const noAlert = { heading: 'Alerts', note: "Prometheus has no record of skewwatch's alerts firing in this time." };

  return {
    findings: report.findings.map((finding) => {
      const { overlap } = incidents.find((incident) => incident.finding === finding) ?? {};
      if (!overlap) return finding;
      const moved = [...causes(overlap), ...facts(overlap)];
      return { ...finding, details: finding.details.filter((detail) => !moved.includes(detail)), remedy: undefined };
    }),
    sections: [
      ...(incidents.length > 0 ? accounts : eventTable('Timeline', all, MAX_EVENTS)),
      ...(alerts?.length === 0 ? [noAlert] : []),
      { heading: 'What could not be seen', ...(unseen.length > 0 ? { items: unseen } : { note: NO_BLIND_SPOT }) },
      ...remedies,
      ...storeRemedies,
      ...eventTable('Other events', others, MAX_EVENTS),
      ...alignmentSection(timeline),
    ].filter(({ items }: Section) => items?.length !== 0),
  };
}
