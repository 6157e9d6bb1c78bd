import type { Duration, Instant, Timed } from '../core/time.ts';
import type { OwnStatus, Status } from '../daemon/model.ts';
import type { ElectionStatus, Fencing, Tenure } from '../election/model.ts';
import { describe, type MarkEvent } from '../findings/words.ts';
import type { AgentEvent, Cursor, OverlapEvent, StoredRecord } from '../journal/model.ts';
import type { Anchor, TimeBase } from './alignment.ts';
import { CoverageRecord } from './coverage-record.ts';
import {
  clusterKey,
  type Evidence,
  inCluster,
  isContested,
  type LaneEvidence,
  type Moment,
  noteFollowing,
  noteTenure,
  tenureKey,
  timeOf,
} from './evidence.ts';
import { type ClusterLabels, type Exchange, type Group, STORE_LANE } from './model.ts';
import { dropEarlierMark, standingViolations } from './standing-violations.ts';

/** A daemon has asked each member within this time of its start. */
const FIRST_ANSWER_WITHIN: Duration = 30;

/** A hub writes down an exchange at least this often, so that after a restart it has one from before its outage. */
export const CHECKPOINT: Duration = 600;

/** For an event that a later one with the same key replaces. */
function retellingKey(event: MarkEvent): string | undefined {
  if (event.type === 'slew') return `slew ${event.since}`;
  if (event.type !== 'violation' || event.canary === undefined) return undefined;
  return JSON.stringify([event.store, event.member, event.canary, event.direction]);
}

/** Clusters with networks of their own can each have an agent at one address. */
export const agentKey = (name: string, cluster?: ClusterLabels): string => `${name}\n${clusterKey(cluster)}`;

export const anchorOf = ({ uptime, sent, received }: Exchange): Anchor => ({
  at: uptime,
  lo: sent - uptime,
  hi: received - uptime,
});

interface ReaderOptions {
  /** What to call it in a sentence. */
  record?: string;
  cluster?: ClusterLabels;
  /** Its clock is placed by a hub's exchanges, or is that hub's own. Offsets from time sources then take no part. */
  exchangesOnly?: boolean;
  /** The agent's name, where a hub relays the journal. */
  agent?: string;
  /** What that hub calls its probe of the agent. */
  target?: string;
}

/** One journal, read oldest first. A hub's journal holds those of its agents, and each gets a reader of its own. */
export class JournalReader {
  readonly coverage: CoverageRecord;
  readonly agents = new Map<string, JournalReader>();
  /** How far a hub has read this agent's journal. */
  cursor?: Cursor;
  readonly cluster?: ClusterLabels;
  readonly #retold = new Map<string, object>();
  #watchesMembers = false;
  #lastExchange?: Pick<Exchange, 'epoch' | 'uptime' | 'sent'> & { hub: TimeBase };
  #rewinds = 0;
  #lastSeq = Infinity;
  /** The daemon's last start, and the last that is known of the run before it. */
  #restart?: { at: Instant; after?: Moment };
  readonly #evidence: Evidence;
  readonly #options: ReaderOptions;

  constructor(evidence: Evidence, options: ReaderOptions = {}) {
    this.#evidence = evidence;
    this.#options = options;
    this.coverage = new CoverageRecord(options.record ?? 'the journal', options.cluster);
    this.cluster = options.cluster;
    evidence.readers.add(this.coverage);
  }

  add(record: Omit<StoredRecord, 'seq'> & { seq?: number }): void {
    const { seq = Infinity, host, epoch, uptime, wall, offset, errorBound, dropped = 0, event } = record;
    // Old files keep only their grave records, and the time between those must not count as watched.
    if (record.seq !== undefined && seq > this.#lastSeq + 1)
      for (const reader of [this, ...this.agents.values()]) reader.coverage.skip();
    this.#lastSeq = seq;
    const base = this.#base(epoch, host);
    this.advance(host, { base, at: uptime }, event.type);
    if (dropped > 0) this.coverage.loss = { base, at: uptime, events: dropped + (this.coverage.loss?.events ?? 0) };
    base.seeWall(uptime, wall);
    if (offset !== undefined && errorBound !== undefined && !this.#options.exchangesOnly) {
      const boot = wall + offset - uptime;
      base.anchor('ntp', { at: uptime, lo: boot - errorBound, hi: boot + errorBound });
    }
    if (event.type === 'blind') this.coverage.blind(base, event);
    else if (event.type === 'overlap') this.#overlap(base, event);
    else if (event.type === 'relayed' || event.type === 'exchange') this.#fromAgent(base, event);
    else if (event.type === 'member') {
      this.#lane('election', event.election, event.member, event.host);
      this.#evidence.group('election', event.election, this.cluster).expectedMembers = event.expectedMembers;
    } else if (event.type === 'tenure') {
      const lane = this.#lane('election', event.election, event.tenure.member, event.host, event);
      this.#tenure(event.election, lane, base, event.tenure, uptime);
    } else if (event.type !== 'unled') this.#mark(base, event);
  }

  /** Ends the reading. A running daemon's status, timed on the reader's clock, brings it up to now. */
  finish(present?: Timed<Status>): void {
    const heard = new Set<JournalReader>();
    const silent = new Set<JournalReader | undefined>();
    if (present) {
      const { sent, received, value: status } = present;
      const base = this.observe(status);
      this.#standingViolations(base, status);
      base.anchor('live', { at: status.uptime, lo: sent - status.uptime, hi: received - status.uptime });
      for (const { name, cluster, status: theirs, exchange, fresh, sameAs } of status.agents ?? []) {
        if (!fresh && !sameAs) silent.add(this.agents.get(agentKey(name, cluster)));
        if (!theirs || !exchange) continue;
        const agent = this.agent(name, cluster);
        agent.exchange(base, exchange);
        agent.#standingViolations(agent.observe(theirs), theirs);
        if (fresh) heard.add(agent);
      }
      for (const { election, cluster, overlaps } of status.judgements ?? [])
        for (const overlap of overlaps) this.#overlap(base, { at: status.uptime, election, cluster, overlap });
    } else this.coverage.end();
    for (const agent of this.agents.values()) {
      if (heard.has(agent)) continue;
      const from = agent.coverage.last;
      const isCutOff = present ? silent.has(agent) : this.#lostTouchWith(agent);
      if (from && isCutOff)
        agent.coverage.absences.push({ from, why: `the hub heard no more from ${agent.coverage.host}` });
      agent.finish();
    }
  }

  /** The reader of an agent that this daemon follows. */
  agent(name: string, cluster?: ClusterLabels): JournalReader {
    const options = {
      record: "the hub's record",
      cluster: cluster ?? this.cluster,
      exchangesOnly: true,
      agent: agentKey(name, cluster),
      target: inCluster(name, cluster),
    };
    return this.agents.getOrInsertComputed(agentKey(name, cluster), () => new JournalReader(this.#evidence, options));
  }

  /** Places this agent's clock on a hub's. */
  exchange(hub: TimeBase, exchange: Exchange): { base: TimeBase; anchor: Anchor } {
    const { host, epoch, uptime, wall, sent } = exchange;
    const last = this.#lastExchange;
    // The agent's clock ran on while the hub rebooted, so it tells how the two boots lie better than wall clocks do.
    if (last && last.hub !== hub && last.epoch === epoch && uptime > last.uptime)
      last.hub.precedes(hub, sent - uptime - (last.sent - last.uptime));
    if (last?.hub !== hub || sent > last.sent) {
      // A VM that was restored from a snapshot lives through the same uptimes again, so its clock counts as a new one.
      if (last?.epoch === epoch && uptime < last.uptime && last.hub === hub) this.#rewinds++;
      this.#lastExchange = { hub, epoch, uptime, sent };
    }
    const base = this.#base(epoch, host);
    base.seeWall(uptime, wall);
    return { base, anchor: base.exchange(hub, anchorOf(exchange)) };
  }

  /** Brings the reading up to a daemon's present. */
  observe(status: OwnStatus): TimeBase {
    const { uptime: at } = status;
    const base = this.#base(status.epoch, status.host);
    this.advance(status.host, { base, at });
    base.seeWall(at, status.wall);
    for (const election of status.elections) this.observeElection(base, at, election);
    for (const { name, members } of status.ttl)
      for (const member of members) this.#lane('ttl', name, member.name, member.host);
    for (const { probe, target, of, failure } of status.probes) {
      const { since, reason = '' } = failure ?? {};
      if (since !== undefined)
        this.coverage.blind(base, { type: 'blind', at, probe, target, of, reason, since, ended: false });
    }
    return base;
  }

  observeElection(base: TimeBase, at: Instant, election: ElectionStatus): void {
    const { name, members, tenures, store } = election;
    const group = this.#evidence.group('election', name, this.cluster);
    group.expectedMembers = election.expectedMembers;
    group.routing = election.routing;
    for (const { name: member, host, claim } of members) {
      const lane = this.#lane('election', name, member, host, election);
      const follows = claim && !claim.leader && !claim.writable;
      if (follows && noteFollowing(lane, { base, at })) this.#evidence.onChange?.(group);
    }
    if (store) {
      const { marks } = this.#lane('election', name, STORE_LANE, undefined, election);
      // A holder is journalled only when it changes, which may have been before the first record that was read.
      if (!marks.some((mark) => mark.base === base))
        this.#mark(base, { type: 'holder', at, election: name, holders: store.holders });
    }
    for (const tenure of tenures) this.#tenure(name, this.#lane('election', name, tenure.member), base, tenure, at);
    // Even with no news, this exchange may place an edge well enough to prove an overlap.
    if (isContested(group)) this.#evidence.onChange?.(group);
  }

  /** The daemon was running at this moment. `type` is that of its event, if it has one. */
  advance(host: string, moment: Moment, type?: string): void {
    const { coverage } = this;
    const { last } = coverage;
    // A record that is read a second time is no news, even if it is a start.
    if (last?.base === moment.base && moment.at < last.at) return;
    if (host !== coverage.host) this.#evidence.hostLane(host, this.cluster).readers.add(coverage);
    if (type === 'start') this.#restart = { at: moment.at, after: last };
    coverage.advance(host, moment, type);
  }

  /** Lets go of what ended before `isOld` says. A daemon that reads for ever calls this. */
  forget(isOld: (moment: Moment) => boolean): void {
    this.coverage.forget(isOld);
    if (this.#retold.size > 1000) this.#retold.clear();
  }

  #base(epoch: string, host: string): TimeBase {
    return this.#evidence.base(
      epoch,
      this.#options.agent === undefined ? '' : `\n${host}\n${this.#options.agent}${this.#rewinds}`,
    );
  }

  #fromAgent(hub: TimeBase, event: AgentEvent): void {
    const agent = this.agent(event.agent, event.cluster);
    if (event.type === 'relayed') {
      agent.add(event.record);
      return;
    }
    const { base, anchor } = agent.exchange(hub, event.exchange);
    const freeze = !event.missed && agent.coverage.host && base.freezeBefore(hub, anchor);
    if (freeze) agent.#mark(base, { type: 'freeze', at: anchor.at, ...freeze });
    const [last, moment] = [agent.coverage.last, { base, at: event.exchange.uptime }];
    if (event.missed && last) {
      const why = `the journal of ${agent.coverage.host} no longer held this time when the hub read it`;
      agent.coverage.absences.push({ from: last, to: moment, why });
    }
    if (event.cursor) agent.cursor = event.cursor;
    if (event.complete) agent.advance(event.exchange.host, moment);
  }

  /** A member that leads when a daemon starts may have begun at any time since the daemon before last asked it. */
  #tenure(election: string, lane: LaneEvidence, base: TimeBase, written: Tenure, asOf: Instant): void {
    const { start, run } = written;
    const restart = this.#restart;
    const sinceStart = restart ? start.lo - restart.at : Infinity;
    // Journals of format 1 may lack `run`, and then have no `unseenStart` either.
    const unseen = written.unseenStart ?? (run === undefined && sinceStart >= 0 && sinceStart < 1);
    const known = lane.byKey.get(tenureKey(written))?.tenure;
    let tenure = written;
    // An unseen start may have been moved below, when it was first read.
    const isBounded = !written.unseenStart && run !== undefined;
    if (known?.serial === written.serial)
      tenure = {
        ...written,
        start: {
          lo: isBounded ? Math.max(known.start.lo, start.lo) : known.start.lo,
          hi: Math.min(known.start.hi, start.hi),
        },
        unseenStart: known.unseenStart,
      };
    else if (unseen && restart?.after?.base === base && sinceStart >= 0 && sinceStart < FIRST_ANSWER_WITHIN)
      tenure = { ...written, start: { lo: restart.after.at, hi: start.hi }, unseenStart: undefined };
    else if (unseen) tenure = { ...written, unseenStart: true };
    noteTenure(lane, { base, tenure, asOf });
    const group = this.#evidence.group('election', election, this.cluster);
    const yes = { base, at: tenure.end.lo, stillOpenIn: tenure.open ? this.coverage : undefined };
    if (timeOf(yes) >= timeOf(group.lastYes.get(lane.name) ?? yes)) group.lastYes.set(lane.name, yes);
    this.#evidence.onChange?.(group);
  }

  #standingViolations(base: TimeBase, status: OwnStatus): void {
    for (const event of standingViolations(status)) {
      if (event.type === 'violation') dropEarlierMark(this.#laneOf(event), { base, at: event.at }, event.skew.lo);
      this.#mark(base, event);
    }
  }

  /** Whether an agent's record ends because the hub stopped hearing from it, and not because the hub's own ends. */
  #lostTouchWith(agent: JournalReader): boolean {
    const [ours, theirs] = [this.coverage.last, agent.coverage.last];
    if (!ours || !theirs) return false;
    // An agent that watches no member gets no checkpoints, so only a failing probe tells of it.
    const isOverdue = agent.#watchesMembers && timeOf(ours) - timeOf(theirs) > CHECKPOINT + FIRST_ANSWER_WITHIN;
    return isOverdue || this.coverage.endsBlind('agent', agent.#options.target);
  }

  #lane(kind: Group['kind'], groupName: string, name: string, host?: string, fencing?: Fencing): LaneEvidence {
    const group = this.#evidence.group(kind, groupName, this.cluster);
    if (fencing) {
      group.fenced = fencing.fenced;
      group.resignsWithin = fencing.resignsWithin ?? group.resignsWithin;
    }
    const lane = this.#evidence.lane(group, name, host);
    lane.readers.add(this.coverage);
    this.#watchesMembers ||= kind === 'election';
    lane.mentioned = this.coverage.last;
    return lane;
  }

  #overlap(base: TimeBase, { at, election, cluster, routing, overlap }: Omit<OverlapEvent, 'type'>): void {
    // What is only possible is found again from the tenures. A proof is kept in case they have left the journal.
    if (!overlap.proven) return;
    const group = this.#evidence.group('election', election, cluster ?? this.cluster);
    group.routing = routing ?? group.routing;
    // Format 1 allows an overlap with no `members`. Its `stale` is then a guess, and is not taken over.
    const { stale = '', successor = '', ...rest } = overlap;
    const guessed = { members: [stale, successor] as [string, string], until: overlap.since + overlap.length.lo };
    const known = overlap.members
      ? overlap
      : { ...rest, ...guessed, certainty: 'proven' as const, basis: 'uptime' as const };
    for (const member of known.members) {
      const lane = this.#evidence.lane(group, member);
      if (lane.readers.size === 0) lane.readers.add(this.coverage);
    }
    const key = known.id ?? JSON.stringify([known.members.toSorted(), known.since]);
    group.overlaps.set(key, { base, at, overlap: known });
    this.#evidence.onChange?.(group);
  }

  #mark(base: TimeBase, event: MarkEvent): void {
    const described = describe(event);
    if (!described) return;
    const since = 'since' in event ? event.since : undefined;
    const mark = { base, at: event.at, since, type: event.type, ...described };
    const key = retellingKey(event);
    const known = key === undefined ? mark : this.#retold.getOrInsertComputed(key, () => mark);
    if (known !== mark) return void Object.assign(known, mark);
    if (event.type === 'freeze' || event.type === 'slew') base.slips.push(mark);
    this.#laneOf(event).marks.push(mark);
  }

  #laneOf(event: MarkEvent): LaneEvidence {
    if ('store' in event) return this.#lane('ttl', event.store, event.member, event.host);
    if (!('election' in event)) return this.#evidence.hostLane(this.coverage.host, this.cluster);
    if (!('member' in event)) return this.#lane('election', event.election, STORE_LANE);
    return this.#lane('election', event.election, event.member, event.host);
  }
}
