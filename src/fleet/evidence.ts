import { largest } from '../core/collections.ts';
import type { BlindEvent } from '../core/probe.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { Fencing, Tenure } from '../election/model.ts';
import { TimeBase } from './alignment.ts';
import { CLOCKS, type ClusterLabels, type Group, type Mark, type RecordedOverlap, type Time } from './model.ts';

export interface Moment {
  base: TimeBase;
  at: Instant;
}

export const timeOf = ({ base, at }: Moment): Time => base.time(at);

/** With no `to`, it lasts to the end of the timeline. */
export interface Absence {
  from?: Moment;
  to?: Moment;
  why: string;
  /** It lies before the journal's first record or after its last. */
  edge?: true;
}

/** What one journal covers, and what it does not. */
export interface Coverage {
  host: string;
  cluster?: ClusterLabels;
  /** The hub no longer follows this agent. */
  retired?: boolean;
  /** How many events the journal left out, and when it last did. */
  loss?: Moment & { events: number };
  /** When the daemon was not running, or its journal does not tell. */
  absences: Absence[];
  blindSpots: (Absence & Pick<BlindEvent, 'probe' | 'target' | 'of'>)[];
  /** The first and the last moment read of each run of the daemon. */
  reach: Moment[];
}

export interface SeenTenure {
  base: TimeBase;
  tenure: Tenure;
  /** When this was the daemon's view. */
  asOf: Instant;
  /** Where its own daemon never saw it end, as across a reboot: when the member was next heard to say no. */
  overBy?: Moment;
  /** How far the member had written, each time that the tenure was seen. */
  positions?: { at: Instant; value: number }[];
}

export interface LaneEvidence {
  name: string;
  /** The name of its host's lane. */
  host?: string;
  tenures: SeenTenure[];
  byKey: Map<number, SeenTenure>;
  marks: (Moment & Omit<Mark, 'at'> & { since?: Instant })[];
  readers: Set<Coverage>;
  /** When a daemon last spoke of it. */
  mentioned?: Moment;
}

export interface GroupEvidence extends Fencing {
  key: string;
  kind: Group['kind'];
  name: string;
  /** Each cluster may have an election of this name. */
  cluster?: ClusterLabels;
  expectedMembers?: number;
  /** The labels that its alerts are routed by. */
  routing?: Record<string, string>;
  lanes: Map<string, LaneEvidence>;
  /** As a daemon proved them and wrote them down. */
  overlaps: Map<string, Moment & { overlap: RecordedOverlap }>;
  /** Each member's last yes. It outlasts the member's lane, since one that has gone may have taken the lead with it. */
  lastYes: Map<string, Moment & { stillOpenIn?: Coverage }>;
  /** The end of the newest overlap that was dropped to make room. Those up to then have had their page. */
  forgottenUntil?: Moment;
}

/** The same for equal labels, in whatever order. */
export const clusterKey = (cluster?: ClusterLabels): string =>
  cluster ? Object.entries(cluster).sort().join('\n') : '';

export const inCluster = (name: string, cluster?: ClusterLabels): string =>
  clusterKey(cluster) ? `${name} (${Object.values(cluster ?? {}).join(', ')})` : name;

export const groupKey = (kind: Group['kind'], name: string, cluster?: ClusterLabels): string =>
  `${kind} ${name}\n${clusterKey(cluster)}`;

/** The clocks of the daemons that watch the group, or that saw one of its tenures. */
export function clocksOf({ lanes }: GroupEvidence): TimeBase[] {
  const clocks = new Set<TimeBase>();
  for (const { readers, tenures } of lanes.values()) {
    for (const { base } of tenures) clocks.add(base);
    for (const { reach } of readers) for (const { base } of reach) clocks.add(base);
  }
  return [...clocks];
}

/** Whether more than one member has a tenure, without which there is nothing to prove. */
export const isContested = ({ lanes }: GroupEvidence): boolean =>
  !lanes
    .values()
    .filter(({ tenures }) => tenures.length > 0)
    .drop(1)
    .next().done;

/**
 * The members that may have led last, or none if that is not known. A steady leader's yeses are seldom written down,
 * so an open tenure may also have gone on for as long as its daemon was heard.
 */
export function lastLeaders({ lastYes }: GroupEvidence): string[] {
  const entries = [...lastYes];
  const written = largest(entries, ([, yes]) => timeOf(yes));
  const possible = largest(entries, ([, yes]) => timeOf(yes.stillOpenIn?.reach.at(-1) ?? yes));
  if (!written || !possible) return [];
  // From before a hub followed this agent, it has only the journals that are left. A later leader's may have gone.
  const [, { base, at }] = written;
  const wasFollowed = base.exchanges.values().some(({ anchors: [first] }) => first !== undefined && first.at <= at);
  return base.exchanges.size === 0 || wasFollowed ? [written[0], possible[0]] : [];
}

/** Serials start again when a daemon forgets a member, so they alone do not tell tenures apart. */
export const tenureKey = ({ since, serial }: Tenure): number => since + serial;

/** Keeps the latest account of each tenure. */
export function noteTenure({ tenures, byKey }: LaneEvidence, seen: SeenTenure): void {
  const { tenure } = seen;
  const key = tenureKey(tenure);
  let known = byKey.get(key);
  if (known?.base.epoch !== seen.base.epoch || known.tenure.serial !== tenure.serial) {
    known = seen;
    byKey.set(key, seen);
    tenures.push(seen);
  } else if (seen.asOf >= known.asOf && known.base === seen.base) {
    // After a crash a daemon carries on from its last record, but the yeses that it had seen since were real.
    const lastYes = known.tenure.end.lo;
    known.tenure = lastYes > tenure.end.lo ? { ...tenure, end: { ...tenure.end, lo: lastYes } } : tenure;
    known.asOf = seen.asOf;
  } else if (known.base !== seen.base) {
    // One journal was read twice, directly and through a hub. Each reading has its own way onto the axis.
    known = tenures.findLast((other) => other.base === seen.base && other.tenure.serial === tenure.serial);
    if (!known) tenures.push(seen);
    else if (seen.asOf >= known.asOf) Object.assign(known, seen);
    known ??= seen;
  }
  if (!tenure.position) return;
  known.positions ??= [];
  const last = known.positions.at(-1);
  if (!last || last.at < tenure.end.lo) known.positions.push({ at: tenure.end.lo, value: tenure.position.to });
}

/** A member's last answer can be this much older than the status that shows it. */
const CLAIM_AGE: Duration = 5;

/** When the member was heard to say no after a tenure that has no end on record. */
export function overBy({ base, tenure, overBy: moment }: SeenTenure): Time | undefined {
  return moment && timeOf(moment) - CLAIM_AGE > base.time(tenure.end.lo) ? timeOf(moment) : undefined;
}

/** The member does not lead now, so the tenures that an earlier boot or a lost journal left open are over. */
export function noteFollowing({ tenures }: LaneEvidence, now: Moment): boolean {
  const unended = tenures.filter((seen) => (seen.tenure.open || seen.tenure.unseenEnd) && overBy(seen) === undefined);
  for (const seen of unended) seen.overBy = now;
  return unended.length > 0;
}

/** All that was read, still on each host's own uptime. */
export class Evidence {
  readonly bases = new Map<string, TimeBase>();
  readonly groups = new Map<string, GroupEvidence>();
  readonly readers = new Set<Coverage>();
  /** Sources that could not be read, in whole or in part. */
  readonly gaps: string[] = [];
  /** Called with each election whose tenures, or their places, may have changed. */
  onChange?: (group: GroupEvidence) => void;
  readonly #clusterOfHost = new Map<string, string>();

  /** Machines that were cloned while they ran share an epoch, so a hub tells its agents' clocks apart by `agent` too. */
  base(epoch: string, agent = ''): TimeBase {
    return this.bases.getOrInsertComputed(epoch + agent, () => new TimeBase(epoch));
  }

  group(kind: Group['kind'], name: string, cluster?: ClusterLabels): GroupEvidence {
    return this.groups.getOrInsertComputed(groupKey(kind, name, cluster), (key) => ({
      key,
      kind,
      name,
      cluster,
      fenced: false,
      lanes: new Map(),
      overlaps: new Map(),
      lastYes: new Map(),
    }));
  }

  lane(group: GroupEvidence, name: string, host?: string): LaneEvidence {
    const lane = group.lanes.getOrInsertComputed(name, () => ({
      name,
      tenures: [],
      byKey: new Map(),
      marks: [],
      readers: new Set<Coverage>(),
    }));
    if (host !== undefined) lane.host = this.#hostName(host, group.cluster);
    return lane;
  }

  hostLane(host: string, cluster?: ClusterLabels): LaneEvidence {
    const name = this.#hostName(host, cluster);
    return this.lane(this.group('clock', CLOCKS), name, name);
  }

  /** The clock of a member's host, if anything was read of it. */
  hostOf({ host }: LaneEvidence): LaneEvidence | undefined {
    return host === undefined ? undefined : this.group('clock', CLOCKS).lanes.get(host);
  }

  /** Whether this is the clock of the member's own host, and not that of a daemon which watches it from elsewhere. */
  runsOn(lane: LaneEvidence, base: TimeBase): boolean {
    const readers = this.hostOf(lane)?.readers.values() ?? [].values();
    return readers.some(({ reach }) => reach.some((moment) => moment.base === base));
  }

  /** Two clusters may each have a host of one name. The second is then known by its cluster too. */
  #hostName(host: string, cluster?: ClusterLabels): string {
    const key = clusterKey(cluster);
    return !key || this.#clusterOfHost.getOrInsert(host, key) === key ? host : inCluster(host, cluster);
  }
}
