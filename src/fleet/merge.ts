import type { Duration } from '../core/time.ts';
import { count } from '../findings/words.ts';
import { TimeBase } from './alignment.ts';
import type { Absence, Evidence, LaneEvidence, SeenTenure } from './evidence.ts';
import {
  type Bar,
  type BlindSpot,
  type Group,
  type HostAlignment,
  type Lane,
  type Mark,
  PROBES,
  type Span,
  STORE_LANE,
  type Time,
  type Timeline,
  touches,
} from './model.ts';
import { overlapsIn } from './overlaps.ts';

export interface Scope extends Partial<Span> {
  /** Only this election and its shards, with the hosts' clocks. */
  election?: string;
}

/** How long before an overlap a clock's behaviour is taken to bear on it. */
export const LOOKBACK: Duration = 600;

const KIND_ORDER: Group['kind'][] = ['election', 'ttl', 'clock', 'probe'];
const byName = new Intl.Collator('en', { numeric: true }).compare;

const inElection = (name: string, election: string): boolean => name === election || name.startsWith(`${election}/`);

/** Probes name their targets `<group>/<member>`, or by the election alone when they ask its store. */
function blindSpotsByLane(evidence: Evidence): Map<LaneEvidence, Absence[]> {
  const lanes = new Map<string, LaneEvidence>();
  for (const { kind, name, cluster, lanes: members } of evidence.groups.values()) {
    for (const lane of members.values()) lanes.set(`${kind} ${name}/${lane.name}\n${cluster}`, lane);
  }
  const spots = new Map<LaneEvidence, Absence[]>();
  for (const { blindSpots, host, cluster } of evidence.readers) {
    for (const spot of blindSpots) {
      const { probe, target } = spot;
      const electionLane = (election: string, member: string) =>
        evidence.lane(evidence.group('election', election, cluster), member);
      const slash = target.lastIndexOf('/');
      const lane =
        probe === 'store'
          ? electionLane(target, STORE_LANE)
          : probe === 'claim'
            ? (lanes.get(`election ${target}\n${cluster}`) ??
              electionLane(target.slice(0, slash), target.slice(slash + 1)))
            : (lanes.get(`ttl ${target}\n${cluster}`) ??
              evidence.lane(evidence.group('probe', PROBES), `${probe} ${target}`, host));
      spots.getOrInsertComputed(lane, () => []).push(spot);
    }
  }
  return spots;
}

function barOf({ base, tenure: { start, end, term, open } }: SeenTenure): Bar {
  const from = base.time(start.hi);
  const to = Math.max(from, base.time(end.lo));
  const [earliest, latest] = [Math.min(from, base.time(start.lo)), Math.max(to, base.time(end.hi))];
  return { earliest, from, to, latest, term, open: open || undefined };
}

/** From the first thing on record to the last. */
function extent({ readers, groups }: Evidence): Span {
  const span = { from: Infinity, to: -Infinity };
  for (const { reach } of readers) {
    for (const { base, at } of reach) {
      span.from = Math.min(span.from, base.time(at));
      span.to = Math.max(span.to, base.time(at));
    }
  }
  for (const group of groups.values()) {
    for (const { tenures } of group.lanes.values()) {
      for (const { base, tenure } of tenures) span.from = Math.min(span.from, base.time(tenure.start.hi));
    }
  }
  return span.from <= span.to ? span : { from: 0, to: 0 };
}

/** One journal may be given twice, as a folder and as a daemon. */
const isRepeat = (mark: Mark, last?: Mark) => mark.at === last?.at && mark.text === last.text;

/** An uptime is least well placed at the ends of what was read of it. */
function alignments({ readers }: Evidence, window: Span): HostAlignment[] {
  const hosts = new Map<string, HostAlignment>();
  for (const { host, reach } of readers) {
    for (const { base, at } of reach) {
      if (base.time(at) < window.from - LOOKBACK) continue;
      const known = hosts.getOrInsertComputed(`${base.basis} ${host}`, () => ({ host, basis: base.basis }));
      const error = base.error(at);
      if (error !== undefined) known.uncertainty = Math.max(known.uncertainty ?? 0, error);
    }
  }
  return [...hosts.values()].sort((a, b) => byName(a.host, b.host));
}

const settle = ({ bases }: Evidence) => TimeBase.settle([...bases.values()]);

/** The present on the timeline's axis, which the reader's own clock may be far from. Only a running daemon can tell. */
export function presentOf(evidence: Evidence): Time | undefined {
  settle(evidence);
  const readings = [...evidence.bases.values()].flatMap(
    (base) => base.anchors.get('live')?.map(({ at }) => base.time(at)) ?? [],
  );
  return readings.sort((a, b) => a - b)[readings.length >> 1];
}

/** Puts all the evidence on one axis. */
export function merge(evidence: Evidence, scope: Scope = {}): Timeline {
  settle(evidence);
  const spots = blindSpotsByLane(evidence);
  const whole = extent(evidence);

  const to = scope.to ?? Math.max(whole.to, scope.from ?? 0);
  const window = { from: scope.from ?? Math.min(whole.from, to), to };

  function blindOf(lane: LaneEvidence): BlindSpot[] {
    const absences = [...lane.readers].flatMap((reader) => reader.absences).concat(spots.get(lane) ?? []);
    return absences
      .map(({ from, to, why }) => ({
        from: Math.max(window.from, from?.base.time(from.at) ?? window.from),
        to: Math.min(window.to, to?.base.time(to.at) ?? window.to),
        why,
      }))
      .filter(({ from, to }) => from < to)
      .sort((a, b) => a.from - b.from);
  }

  const laneOf = (lane: LaneEvidence): Lane => ({
    name: lane.name,
    host: lane.host,
    tenures: lane.tenures
      .map(barOf)
      .filter(({ earliest, latest }) => earliest <= window.to && latest >= window.from)
      .sort((a, b) => a.from - b.from),
    marks: lane.marks
      .map(({ base, at, type, size, text }) => ({ type, at: base.time(at), size, text }))
      .filter(({ at }) => at >= window.from - LOOKBACK && at <= window.to)
      .sort((a, b) => a.at - b.at)
      .filter((mark, index, marks) => !isRepeat(mark, marks[index - 1])),
    blind: blindOf(lane),
  });

  const { election } = scope;
  const wanted = [...evidence.groups.values()]
    .filter(
      ({ kind, name }) =>
        election === undefined || kind === 'clock' || (kind === 'election' && inElection(name, election)),
    )
    .sort(
      (a, b) =>
        KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind) ||
        byName(a.name, b.name) ||
        byName(a.cluster, b.cluster),
    );
  const groups = wanted.map((group) => ({
    kind: group.kind,
    name: group.cluster ? `${group.name} (${group.cluster})` : group.name,
    lanes: [...group.lanes.values()]
      .sort((a, b) => Number(a.name === STORE_LANE) - Number(b.name === STORE_LANE) || byName(a.name, b.name))
      .map(laneOf),
    overlaps: overlapsIn(group).filter((overlap) => touches(overlap, window)),
  }));
  const losses = evidence.readers.flatMap(({ host, loss }) =>
    loss && loss.base.time(loss.at) >= window.from
      ? `The journal of ${host} left out ${count(loss.events, 'event')}.`
      : [],
  );
  return { ...window, groups, hosts: alignments(evidence, window), gaps: evidence.gaps.concat(losses) };
}
