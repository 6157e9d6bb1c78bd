import { isDeepStrictEqual } from 'node:util';
import type { Samples } from '../core/metric.ts';
import type { Duration } from '../core/time.ts';
import type { Status } from '../daemon/model.ts';
import { marginUsed } from '../election/verdict.ts';
import { withinBytes } from '../findings/finding.ts';
import { incidentFinding, membersIn } from '../findings/overlap.ts';
import { clusterKey } from './evidence.ts';
import type { Case, Judge } from './judge.ts';
import { CLUSTER_PREFIX, verdictMetrics as metrics } from './metrics.ts';
import { type FleetElection, isSplitBrain, type Overlap, type RecordedOverlap } from './model.ts';
import { relaysOf } from './observers.ts';
import { fleetElections } from './present.ts';
import { isVacated, possibleLeaders } from './vacancy.ts';

const RECENT: Duration = 3600;
const INCIDENTS_EXPORTED = 10;
/** Some stores of metrics refuse a longer label. */
const MAX_LABEL_BYTES = 1024;
const MEMBERS_NAMED = 4;
const STATES = { up: { state: 'up' }, down: { state: 'down' }, duplicate: { state: 'duplicate' } };

type Subject = Pick<FleetElection, 'name' | 'cluster' | 'routing'>;

function labelsOf({ name: election, cluster = {}, routing }: Subject) {
  const plain = {
    ...routing,
    election,
    ...Object.fromEntries(Object.entries(cluster).map(([name, value]) => [CLUSTER_PREFIX + name, value])),
  };
  return { routing, plain, proven: { ...plain, certainty: 'proven' }, possible: { ...plain, certainty: 'possible' } };
}

function wordsOf(plain: { election: string }, incident: string, overlaps: Overlap[], page?: URL, judge?: string) {
  const finding = incidentFinding(plain.election, overlaps);
  const members = membersIn(overlaps).slice(0, MEMBERS_NAMED).join(', ');
  const text = withinBytes(finding, MAX_LABEL_BYTES);
  return {
    ...plain,
    overlap: incident,
    members,
    stale_member: finding.overlap?.stale ?? '',
    text,
    ...(judge && { judge }),
    ...(page && { url: `${page}#overlap=${incident}` }),
  };
}

/** Turns a judge's conclusions into samples. Label sets are kept between scrapes, since their text is cached. */
export class VerdictSamples {
  #labels = new Map<string, ReturnType<typeof labelsOf>>();
  #words = new Map<string, ReturnType<typeof wordsOf>>();
  readonly #judge: Judge;
  readonly #page?: URL;

  /** `page` is where people reach this daemon. */
  constructor(judge: Judge, page?: URL) {
    this.#judge = judge;
    this.#page = page;
  }

  collect(samples: Samples, status: Status): void {
    const known = this.#labels;
    const knownWords = this.#words;
    this.#labels = new Map();
    this.#words = new Map();
    const elections = fleetElections(status);
    // An agent that has never answered may watch a member of any election in its cluster.
    const unheard = status.agents?.filter((agent) => !agent.status && !agent.sameAs);
    const clustersInDoubt = new Set(unheard?.map(({ cluster }) => clusterKey(cluster)));
    for (const election of elections) {
      const cached = known.get(election.key);
      const labels = cached && isDeepStrictEqual(cached.routing, election.routing) ? cached : labelsOf(election);
      this.#labels.set(election.key, labels);
      const { plain } = labels;
      const group = this.#judge.evidence.groups.get(election.key);
      const judged = group && this.#judge.cases.get(group);
      const visible = election.members.filter(({ claim, aliasOf }) => claim && aliasOf === undefined);
      samples.add(metrics.judgedMembers, plain, visible.length);
      const claimants = visible.filter(({ claim }) => claim?.leader || claim?.writable);
      if (claimants.length > 1) samples.add(metrics.claimants, plain, claimants.length);
      const allHeard = !clustersInDoubt.has(clusterKey(election.cluster));
      for (const member of possibleLeaders(election, group, allHeard))
        samples.add(metrics.mayLead, { ...plain, member }, 1);
      if (allHeard && isVacated(election, group)) samples.add(metrics.vacated, plain, visible.length);
      // A daemon that sees one member could never count an overlap, and a 0 from it would be a false all-clear.
      if (election.members.length > 1 || judged) {
        samples.add(metrics.overlaps, labels.proven, judged?.counts.proven ?? 0);
        samples.add(metrics.overlaps, labels.possible, judged?.counts.possible ?? 0);
      }
      samples.add(metrics.detectionFloor, plain, election.floor || undefined);
      const ratio = election.floorRatio ?? 0;
      if (ratio >= 2) samples.add(metrics.floorExcess, plain, ratio);
      samples.add(metrics.termRegressionAge, plain, election.termRegressionAge);
      samples.add(metrics.clockSkew, plain, election.clockSkew);
      samples.add(metrics.clockAhead, plain, election.clockAhead);
      samples.add(metrics.clockBehind, plain, election.clockBehind);
      samples.add(metrics.marginUsed, plain, marginUsed(election));
      samples.add(metrics.unclocked, plain, election.unclocked.length || undefined);
    }
    // An overlap is exported even if its election has gone since, as when its agents' pods were deleted.
    for (const judged of this.#judge.cases.values()) this.#collectCase(samples, judged, status, knownWords);
    if (!status.agents) return;
    for (const [judge, relay] of relaysOf(status, elections, this.#judge))
      samples.add(metrics.relays, { judge }, relay);
    const states = Map.groupBy(status.agents, ({ fresh, sameAs }) => (sameAs ? 'duplicate' : fresh ? 'up' : 'down'));
    for (const [state, labels] of Object.entries(STATES))
      samples.add(metrics.agents, labels, states.get(state as never)?.length ?? 0);
  }

  #collectCase(
    samples: Samples,
    { group, overlaps, lastPossible }: Case,
    { uptime: now, judge }: Status,
    knownWords: ReadonlyMap<string, ReturnType<typeof wordsOf>>,
  ): void {
    const isPossible = lastPossible && now - lastPossible.at < RECENT;
    if (overlaps.length === 0 && !isPossible) return;
    const { plain } = this.#labels.getOrInsertComputed(group.key, () => labelsOf(group));
    if (isPossible) samples.add(metrics.possibleOverlap, plain, lastPossible.longest);
    const splits = overlaps.filter(isSplitBrain);
    const last = splits.reduce((a, b) => (b.until >= a.until ? b : a), splits[0] as RecordedOverlap);
    if (last && now - last.until < RECENT) {
      samples.add(metrics.overlap, plain, last.length.lo);
      if (!last.ongoing && !last.unseenStart) samples.add(metrics.overlapAtMost, plain, last.length.hi);
    }
    const lingering = overlaps.filter(({ fenced, live, stale }) => fenced && live && stale !== undefined);
    for (const [member = '', ofMember] of Map.groupBy(lingering, ({ stale }) => stale))
      samples.add(metrics.superseded, { ...plain, member }, Math.max(...ofMember.map(({ length }) => length.lo)));
    for (const [incident = '', ofIncident] of [...Map.groupBy(splits, ({ incident }) => incident)].slice(
      -INCIDENTS_EXPORTED,
    )) {
      const { version, read } = this.#judge.written(group, ofIncident);
      const key = `${JSON.stringify(plain)} ${incident} ${version} ${judge}`;
      const labels = this.#words.getOrInsertComputed(
        key,
        () => knownWords.get(key) ?? wordsOf(plain, incident, read(), this.#page, judge),
      );
      samples.add(metrics.overlapAge, labels, Math.max(0, now - Math.max(...ofIncident.map(({ until }) => until))));
    }
  }
}
