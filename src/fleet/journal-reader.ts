import type { BlindEvent } from '../core/probe.ts';
import type { Timed } from '../core/time.ts';
import type { Status } from '../daemon/model.ts';
import type { Overlap } from '../election/model.ts';
import { describe, type MarkEvent } from '../findings/words.ts';
import type { StoredRecord } from '../journal/model.ts';
import type { TimeBase } from './alignment.ts';
import { type Absence, type Evidence, type LaneEvidence, type Moment, noteTenure } from './evidence.ts';
import { type Group, STORE_LANE } from './model.ts';

/** For an event that a later one with the same key replaces. */
function retellingKey(event: MarkEvent): string | undefined {
  if (event.type === 'slew') return `slew ${event.since}`;
  if (event.type !== 'violation' || event.canary === undefined) return undefined;
  return JSON.stringify([event.store, event.member, event.canary, event.direction]);
}

/** One journal, read oldest first. */
export class JournalReader {
  host = '';
  /** How many events the journal left out, and when it last did. */
  loss?: Moment & { events: number };
  /** When the daemon was not running, or its journal does not tell. */
  readonly absences: Absence[] = [];
  readonly blindSpots: (Absence & Pick<BlindEvent, 'probe' | 'target'>)[] = [];
  /** The first and the last moment read of each run of the daemon. */
  readonly reach: Moment[] = [];
  readonly #stillBlind = new Map<string, Absence>();
  readonly #retold = new Map<string, object>();
  #stopped = false;
  readonly #evidence: Evidence;
  readonly #record: string;
  readonly cluster: string;

  constructor(evidence: Evidence, record = 'the journal', cluster = '') {
    this.#evidence = evidence;
    this.#record = record;
    this.cluster = cluster;
    evidence.readers.push(this);
  }

  add({ host, epoch, uptime, wall, offset, errorBound, dropped = 0, event }: StoredRecord): void {
    const base = this.#evidence.base(epoch);
    this.advance(host, { base, at: uptime }, event.type);
    if (dropped > 0) this.loss = { base, at: uptime, events: dropped + (this.loss?.events ?? 0) };
    base.seeWall(uptime, wall);
    if (offset !== undefined && errorBound !== undefined) {
      const boot = wall + offset - uptime;
      base.anchor('ntp', { at: uptime, lo: boot - errorBound, hi: boot + errorBound });
    }
    if (event.type === 'blind') this.#blind(base, event);
    else if (event.type === 'overlap') this.#overlap(base, event.election, event.overlap);
    else if (event.type === 'tenure') {
      const lane = this.#lane('election', event.election, event.tenure.member, event.host, event.fenced);
      noteTenure(lane, { base, tenure: event.tenure, asOf: uptime });
    } else this.#mark(base, event);
  }

  /** Ends the reading. A running daemon's status, timed on the reader's clock, brings it up to now. */
  finish(present?: Timed<Status>): void {
    const last = this.reach.at(-1);
    if (present) this.#observe(present);
    else if (last) {
      this.#endBlindSpots(last);
      this.absences.push({ from: last, why: `${this.#record} of ${this.host} ends here` });
    }
  }

  #observe({ sent, received, value: status }: Timed<Status>): void {
    const { uptime: at } = status;
    const base = this.#evidence.base(status.epoch);
    this.advance(status.host, { base, at });
    base.seeWall(at, status.wall);
    base.anchor('live', { at, lo: sent - at, hi: received - at });
    for (const { name, fenced, members, tenures, overlaps, store } of status.elections) {
      for (const member of members) this.#lane('election', name, member.name, member.host, fenced);
      if (store) this.#lane('election', name, STORE_LANE, undefined, fenced);
      for (const tenure of tenures) noteTenure(this.#lane('election', name, tenure.member), { base, tenure, asOf: at });
      for (const overlap of overlaps) this.#overlap(base, name, overlap);
    }
    for (const { name, members } of status.ttl)
      for (const member of members) this.#lane('ttl', name, member.name, member.host);
    for (const { probe, target, failure } of status.probes) {
      const { since, reason = '' } = failure ?? {};
      if (since !== undefined) this.#blind(base, { type: 'blind', at, probe, target, reason, since, ended: false });
    }
  }

  /** Notes the time in which the daemon did not watch, if this moment ends one. */
  advance(host: string, moment: Moment, type?: string): void {
    const last = this.reach.at(-1);
    const restarted = type === 'start' || last?.base !== moment.base;
    if (host !== this.host) {
      this.host = host;
      this.#evidence.hostLane(host).readers.add(this);
    }
    if (!last) this.absences.push({ to: moment, why: `${this.#record} of ${host} begins later` });
    else if (restarted) {
      this.#endBlindSpots(last);
      const why = this.#stopped
        ? `skewwatch on ${host} was not running`
        : `${this.#record} of ${host} breaks off, as after a crash or a reboot`;
      this.absences.push({ from: last, to: moment, why });
    }
    if (!last || restarted) this.reach.push(moment);
    else this.reach.pop();
    this.reach.push(moment);
    this.#stopped = type === 'stop';
  }

  #endBlindSpots(moment: Moment): void {
    for (const spot of this.#stillBlind.values()) spot.to = moment;
    this.#stillBlind.clear();
  }

  #lane(kind: Group['kind'], groupName: string, name: string, host?: string, fenced?: boolean): LaneEvidence {
    const group = this.#evidence.group(kind, groupName, this.cluster);
    group.fenced = fenced ?? group.fenced;
    const lane = this.#evidence.lane(group, name, host);
    lane.readers.add(this);
    return lane;
  }

  #overlap(base: TimeBase, election: string, overlap: Overlap): void {
    // A doubt is found again from the tenures. A proof is kept in case they have left the journal.
    if (!overlap.proven) return;
    const pair = [overlap.stale, overlap.successor].sort();
    for (const member of pair) this.#lane('election', election, member);
    const key = JSON.stringify([pair, overlap.since]);
    this.#evidence.group('election', election, this.cluster).overlaps.set(key, { base, overlap });
  }

  #blind(base: TimeBase, { at, probe, target, reason, since, ended }: BlindEvent): void {
    const key = `${probe} ${target}`;
    const spot = this.#stillBlind.getOrInsertComputed(key, () => {
      const why = `no answer to the ${probe} probe from ${this.host} (${reason})`;
      const opened = { probe, target, from: { base, at: since }, why };
      this.blindSpots.push(opened);
      return opened;
    });
    if (!ended) return;
    spot.to = { base, at };
    this.#stillBlind.delete(key);
  }

  #mark(base: TimeBase, event: MarkEvent): void {
    const described = describe(event);
    if (!described) return;
    const mark = { base, at: event.at, type: event.type, size: described.size, text: described.text };
    const key = retellingKey(event);
    const known = key === undefined ? mark : this.#retold.getOrInsertComputed(key, () => mark);
    if (known !== mark) return void Object.assign(known, mark);
    if (event.type === 'freeze' || event.type === 'slew') base.slips.push(Object.assign(mark, { since: event.since }));
    this.#laneOf(event).marks.push(mark);
  }

  #laneOf(event: MarkEvent): LaneEvidence {
    if ('store' in event) return this.#lane('ttl', event.store, event.member, event.host);
    if (!('election' in event)) return this.#evidence.hostLane(this.host);
    if (!('member' in event)) return this.#lane('election', event.election, STORE_LANE);
    return this.#lane('election', event.election, event.member, event.host);
  }
}
