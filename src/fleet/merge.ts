import { count } from '../findings/words.ts';
import { TimeBase } from './alignment.ts';
import { LOOKBACK } from './causes.ts';
import { absentSpans } from './coverage.ts';
import {
  type Absence,
  type Coverage,
  clusterKey,
  type Evidence,
  groupKey,
  inCluster,
  type LaneEvidence,
  type SeenTenure,
} from './evidence.ts';
import {
  type Bar,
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
import { type Run, runsIn } from './runs.ts';

export interface Scope extends Partial<Span> {
  /** Only this election and its shards, with the hosts' clocks. */
  election?: string;
}

const KIND_ORDER: Group['kind'][] = ['election', 'ttl', 'clock', 'probe'];
const byName = new Intl.Collator('en', { numeric: true }).compare;

const inElection = (name: string, election: string): boolean => name === election || name.startsWith(`${election}/`);

/** Each daemon's failed probes, by the lane that they left unseen. */
function failuresByLane(evidence: Evidence): Map<LaneEvidence, Map<Coverage, Absence[]>> {
  const lanes = new Map<string, LaneEvidence>();
  for (const { kind, name, cluster, lanes: members } of evidence.groups.values()) {
    for (const lane of members.values()) lanes.set(groupKey(kind, `${name}/${lane.name}`, cluster), lane);
  }
  const failures = new Map<LaneEvidence, Map<Coverage, Absence[]>>();
  for (const reader of evidence.readers) {
    const { blindSpots, host, cluster } = reader;
    for (const spot of blindSpots) {
      const { probe, target, of } = spot;
      const electionLane = (election: string, member: string) =>
        evidence.lane(evidence.group('election', election, cluster), member);
      const lane = probe.startsWith('ttl_')
        ? // A member that never answered is on record only by its failures.
          (lanes.get(groupKey('ttl', target, cluster)) ??
          evidence.lane(evidence.group('ttl', of?.group ?? target.split('/')[0] ?? '', cluster), of?.member ?? target))
        : probe === 'store'
          ? electionLane(target, STORE_LANE)
          : probe === 'claim' && of
            ? (lanes.get(groupKey('election', target, cluster)) ?? electionLane(of.group, of.member))
            : ((probe === 'claim' ? lanes.get(groupKey('election', target, cluster)) : undefined) ??
              evidence.lane(evidence.group('probe', PROBES), `${probe} ${target}`, host));
      lane.readers.add(reader);
      failures
        .getOrInsertComputed(lane, () => new Map())
        .getOrInsert(reader, [])
        .push(spot);
    }
  }
  return failures;
}

/** How often the lead passed to another member in a window. */
function handoversIn(runs: readonly Run[], window: Span): number {
  const starts = runs.map(({ base, first }) => ({ member: first.member, at: base.time(first.start.hi) }));
  return starts
    .sort((a, b) => a.at - b.at)
    .filter(
      ({ member, at }, index) =>
        index > 0 && member !== starts[index - 1]?.member && at >= window.from && at <= window.to,
    ).length;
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
    // An overlap is written down after it began, and may be the first thing that a journal still holds.
    for (const { base, overlap } of group.overlaps.values()) span.from = Math.min(span.from, base.time(overlap.since));
    for (const { tenures } of group.lanes.values()) {
      for (const { base, tenure } of tenures) span.from = Math.min(span.from, base.time(tenure.start.hi));
    }
  }
  return span.from <= span.to ? span : { from: 0, to: 0 };
}

/** One journal may be given twice, as a folder and as a daemon. */
const isRepeat = (mark: Mark, last?: Mark) => mark.text === last?.text && mark.at - last.at < 0.01;

/** An uptime is least well placed at the ends of what was read of it. */
function alignments({ readers, bases }: Evidence, window: Span): HostAlignment[] {
  const hubs = new Set(bases.values().flatMap(({ exchanges }) => exchanges.keys()));
  const hosts = new Map<string, HostAlignment>();
  for (const { host, reach } of readers) {
    for (const { base, at } of reach) {
      if (base.time(at) < window.from - LOOKBACK) continue;
      // A hub's own clock is the axis that its agents are placed on, whatever its wall clock says.
      const isAxis = base.basis === 'wall' && hubs.has(base);
      const basis = isAxis ? 'hub' : base.basis;
      const known = hosts.getOrInsertComputed(`${basis} ${host}`, () => ({ host, basis }));
      const error = isAxis ? 0 : base.error(at);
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
  const present = presentOf(evidence);
  const failures = failuresByLane(evidence);
  const whole = extent(evidence);

  const to = scope.to ?? Math.max(whole.to, scope.from ?? 0);
  const window = { from: scope.from ?? Math.min(whole.from, to), to };

  const laneOf = (lane: LaneEvidence): Lane => ({
    name: lane.name,
    host: lane.host,
    tenures: lane.tenures
      .map(barOf)
      .filter(({ earliest, latest }) => earliest <= window.to && latest >= window.from)
      .sort((a, b) => a.from - b.from),
    marks: lane.marks
      .map(({ base, at, type, size, text }) => ({ type, at: base.time(at), size, text }))
      .filter(({ at }) => at <= window.to)
      .sort((a, b) => a.at - b.at)
      .filter((mark, index, marks) => !isRepeat(mark, marks[index - 1]))
      // A prediction holds until the next, so the last one before the window tells the state at its start.
      .filter(
        ({ at, type }, index, marks) =>
          at >= window.from - LOOKBACK ||
          (type === 'prediction' &&
            !marks.slice(index + 1).some((next) => next.type === type && next.at < window.from)),
      ),
    blind: absentSpans(
      lane,
      { ...window, askedFrom: scope.from !== undefined, askedTo: scope.to !== undefined },
      (reader) => failures.get(lane)?.get(reader) ?? [],
    ),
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
        byName(clusterKey(a.cluster), clusterKey(b.cluster)),
    );
  const clusters = new Set(
    wanted.filter(({ kind }) => kind === 'election' || kind === 'ttl').map(({ cluster }) => clusterKey(cluster)),
  );
  const groups = wanted.map((group): Group => {
    const runs = runsIn(group);
    return {
      kind: group.kind,
      name: inCluster(group.name, clusters.size > 1 ? group.cluster : undefined),
      expectedMembers: group.expectedMembers,
      handovers: group.kind === 'election' ? handoversIn(runs, window) : undefined,
      lanes: [...group.lanes.values()]
        .sort((a, b) => Number(a.name === STORE_LANE) - Number(b.name === STORE_LANE) || byName(a.name, b.name))
        .map(laneOf),
      overlaps: overlapsIn(evidence, group, runs, { present }).flatMap(({ overlap }) =>
        touches(overlap, window) ? [overlap] : [],
      ),
    };
  });
  const losses = [...evidence.readers].flatMap(({ host, loss }) =>
    loss && loss.base.time(loss.at) >= window.from
      ? `The journal of ${host} left out ${count(loss.events, 'event')}.`
      : [],
  );
  return { ...window, groups, hosts: alignments(evidence, window), gaps: evidence.gaps.concat(losses) };
}
