import { hash } from 'node:crypto';
import { LONGEST_WAIT } from '../core/placement.ts';
import type { Clock, Duration, Instant } from '../core/time.ts';
import type { Judgement } from '../daemon/model.ts';
import type { ElectionStatus } from '../election/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { atLeast, atMost } from '../findings/words.ts';
import type { OverlapEvent } from '../journal/model.ts';
import type { TimeBase } from './alignment.ts';
import { clusterKey, Evidence, type GroupEvidence, isContested, timeOf } from './evidence.ts';
import { forgetOld, forgetTenures, placedUntil } from './forgetting.ts';
import { JournalReader } from './journal-reader.ts';
import { isSplitBrain, type Overlap, type RecordedOverlap, type Time } from './model.ts';
import { type Found, onAxis, overlapsIn } from './overlaps.ts';
import { runsIn, termRegressionIn } from './runs.ts';

/** A freeze shows only at a later NTP sample, so an overlap's account is open to correction for this long. */
const REVISED_FOR: Duration = 130;
/** A handover counts as a possible overlap once the next answers have failed to prove it or rule it out. */
const PATIENCE: Duration = LONGEST_WAIT + 1;
/** An overlap that goes on is written down at least this often, so that it is neither forgotten nor lost in a restart. */
const REWRITTEN_EVERY: Duration = 3600;
/** A hub asks all its agents within this time of its start, whatever their intervals. */
const FIRST_ROUND: Duration = 5;
const TIDY_EVERY: Duration = 60;
const RECENT: Duration = 3600;
/** No one election may take more than this share of the time. */
const TIME_SHARE = 0.05;

export interface JudgeServices {
  clock: Clock;
  /** This daemon's own elections. */
  elections: ReadonlyMap<string, () => ElectionStatus>;
  /** The event must come back through `reader`. */
  emit(event: OverlapEvent): void;
  /** How long to wait for another daemon that watches the same member, before an overlap gets its id. */
  witnessWait(): Duration;
}

/** What has been concluded about one election. */
export interface Case {
  group: GroupEvidence;
  counts: { proven: number; possible: number };
  /** The proven ones, oldest first, as they stand now. The journal's account of one that goes on is older. */
  overlaps: RecordedOverlap[];
  lastPossible?: { at: Instant; longest: Duration };
  termRegressedAt?: Instant;
  /** The overlaps that are only possible, by their keys. */
  possible: Map<string | undefined, { seenAt: Instant; isCounted: boolean }>;
  firstSeen: Map<string | undefined, Instant>;
  restsUntil: Instant;
}

/** All in it that a reader would notice. A lasting overlap is written down again each time that it has doubled. */
function gist({ stale, evidence, ongoing, live, fenced, causes, parties, holders, length }: Overlap): string {
  const size = ongoing ? Math.floor(Math.log2(1 + length.lo)) : [atLeast(length), atMost(length)];
  const waits = parties?.map(({ clockPending }) => clockPending);
  return JSON.stringify([
    stale,
    evidence,
    ongoing,
    live,
    fenced,
    causes?.map(({ type }) => type),
    waits,
    holders,
    size,
  ]);
}

/**
 * Proves overlaps as the evidence comes in, from this daemon's own members and from the agents that it follows.
 * `skewwatch report` runs the same proof once over the whole of some journals.
 */
export class Judge {
  readonly evidence = new Evidence();
  /** Every record of this daemon's journal goes in here, and with them what its agents have told it. */
  readonly reader = new JournalReader(this.evidence, { exchangesOnly: true });
  readonly base: TimeBase;
  readonly cases = new Map<GroupEvidence, Case>();
  /** The elections to look at again. */
  readonly #changed = new Set<GroupEvidence>();
  /** Those to look at again later, even with no news. */
  readonly #due = new Map<GroupEvidence, Instant>();
  readonly #startedAt: Instant;
  #tidiedAt: Instant;
  readonly #services: JudgeServices;

  constructor(services: JudgeServices) {
    this.#services = services;
    this.base = this.evidence.base(services.clock.epoch);
    this.#startedAt = this.#tidiedAt = services.clock.now();
    this.evidence.onChange = (group) => this.#changed.add(group);
  }

  /** Whether `review` has work to do, now or soon. */
  get isBusy(): boolean {
    return this.#changed.size + this.#due.size > 0;
  }

  /** Looks at each election that has changed, or in which more than one member has led of late. */
  review(host: string): void {
    const { clock, elections } = this.#services;
    const now = clock.now();
    this.base.seeWall(now, clock.wall());
    this.reader.advance(host, { base: this.base, at: now });
    for (const [group, at] of this.#due) if (at <= now && this.#due.delete(group)) this.#changed.add(group);
    for (const group of [...this.#changed]) {
      if (now < (this.cases.get(group)?.restsUntil ?? 0)) continue;
      const contested = isContested(group);
      const own = contested && !clusterKey(group.cluster) ? elections.get(group.name)?.() : undefined;
      if (own) this.reader.observeElection(this.base, now, own);
      const known = this.cases.get(group);
      const hasUnread = group.overlaps.size > (known?.overlaps.length ?? 0);
      const isLive = known?.overlaps.some(({ live }) => live);
      const judged = contested || hasUnread || isLive ? this.#judge(group, now) : undefined;
      // Our own members' open tenures grow with no event, and an agent may fall silent in the middle of an overlap.
      if (!own && !judged?.firstSeen.size && !judged?.overlaps.some(({ live }) => live)) this.#changed.delete(group);
    }
    if (now - this.#tidiedAt < TIDY_EVERY) return;
    this.#tidiedAt = now;
    forgetOld(this.evidence, this.reader, this.base.time(now));
    for (const [group, known] of this.cases) {
      known.overlaps = known.overlaps.filter(({ until }) => now - until < thresholds.overlapExported);
      if (group.lanes.size === 0) this.cases.delete(group);
    }
  }

  judgements(): Judgement[] {
    const now = this.#services.clock.now();
    return [...this.cases.values()].flatMap(({ group, overlaps, termRegressedAt = -Infinity }) => {
      const termRegressionAge = now - termRegressedAt < RECENT ? now - termRegressedAt : undefined;
      if (overlaps.length === 0 && termRegressionAge === undefined) return [];
      return [{ election: group.name, cluster: group.cluster, overlaps, termRegressionAge }];
    });
  }

  #judge(group: GroupEvidence, now: Instant): Case {
    const began = process.threadCpuUsage();
    const known = this.cases.getOrInsertComputed(group, () => ({
      group,
      counts: { proven: 0, possible: 0 },
      overlaps: [],
      possible: new Map(),
      firstSeen: new Map(),
      restsUntil: 0,
    }));
    const present = this.base.time(now);
    const toUptime = (time: Time) => now + time - present;
    const writtenAt = ({ id = '' }: Overlap) => {
      const written = group.overlaps.get(id);
      return written ? written.base.time(written.at) : -Infinity;
    };
    const runs = runsIn(group);
    const found = overlapsIn(this.evidence, group, runs, {
      present,
      revises: (it) => present - writtenAt(it) < REVISED_FOR,
    });
    this.#record(known, found, now, toUptime);
    const placed = placedUntil(group);
    this.#countPossible(known, found, placed, now, toUptime);
    const regressed = termRegressionIn(runs);
    if (regressed !== undefined) known.termRegressedAt = toUptime(regressed);
    // An overlap that still awaits its id takes it from the tenures of all its witnesses.
    const unnamed = found.find(({ key }) => known.firstSeen.has(key))?.overlap.from ?? Infinity;
    forgetTenures(group, runs, found, Math.min(placed, present, unnamed) - REVISED_FOR);
    // CPU time, since on a busy host the elapsed time would make a page wait for other programs twice.
    const { user, system } = process.threadCpuUsage(began);
    const took = (user + system) / 1e6;
    known.restsUntil = took > 0.005 ? now + Math.min(took / TIME_SHARE, 2) : 0;
    return known;
  }

  /** Gives each proven overlap its id and its incident, and writes down those that are new or have changed. */
  #record(known: Case, found: Found[], now: Instant, toUptime: (time: Time) => Instant): void {
    const { group } = known;
    const proven = found.filter(({ overlap }) => overlap.certainty === 'proven');
    const waiting = new Map<string | undefined, Instant>();
    known.overlaps = [];
    for (const each of proven) {
      const { overlap, recorded, key } = each;
      if (isForgotten(group, overlap, now - toUptime(overlap.to))) continue;
      if (!overlap.id && this.#awaitsWitness(group, overlap, known.firstSeen.get(key) ?? now, now)) {
        waiting.set(key, known.firstSeen.get(key) ?? now);
        continue;
      }
      // An overlap that an earlier release wrote down has no id, and that release has paged for it.
      if (!overlap.id && recorded && !overlap.live) continue;
      overlap.id ??= hash('sha256', `${group.name}\n${key}`).slice(0, 12);
      if (isSplitBrain(overlap) && !overlap.incident) {
        overlap.incident = incidentNear(overlap, proven) ?? overlap.id;
        known.counts.proven++;
      }
      overlap.provenAfter ??= overlap.ongoing ? 0 : Math.max(0, now - toUptime(overlap.to));
      const isNews = !recorded?.id || gist(recorded) !== gist(overlap) || overlap.to - recorded.to > REWRITTEN_EVERY;
      // What the journal says of a finished overlap is what everyone says.
      const { from, to, ...rest } = isNews || overlap.ongoing ? overlap : recorded;
      const account = { ...rest, since: toUptime(from), until: toUptime(to), proven: true };
      known.overlaps.push(account);
      if (isNews)
        this.#services.emit({
          type: 'overlap',
          at: now,
          election: group.name,
          cluster: group.cluster,
          routing: group.routing,
          overlap: account,
        });
    }
    known.firstSeen = waiting;
  }

  /** A daemon that sees both members gives the overlap an id by itself. Waiting for all such accounts makes ours the same. */
  #awaitsWitness({ lanes }: GroupEvidence, { members }: Overlap, firstSeen: Instant, now: Instant): boolean {
    const wait = this.#services.witnessWait();
    // A hub that has just started does not know yet who watches which member.
    if (now - this.#startedAt < Math.min(wait, FIRST_ROUND)) return true;
    return now - firstSeen < wait && members.some((member) => (lanes.get(member)?.readers.size ?? 0) > 1);
  }

  #countPossible(known: Case, found: Found[], placed: Time, now: Instant, toUptime: (time: Time) => Instant): void {
    const before = known.possible;
    known.possible = new Map();
    const decided = found.filter(({ overlap: { certainty, fenced, ongoing, to }, key }) => {
      if (certainty !== 'possible' || fenced) return false;
      const state = before.get(key) ?? { seenAt: now, isCounted: false };
      known.possible.set(key, state);
      if (state.isCounted) return true;
      state.isCounted = (!ongoing && placed > to + 0.5) || now >= state.seenAt + PATIENCE;
      if (state.isCounted) known.counts.possible++;
      // Its agents may say nothing more, and the wait for other clocks must still end.
      else this.#due.getOrInsert(known.group, state.seenAt + PATIENCE);
      return state.isCounted;
    });
    const last = decided.at(-1)?.overlap;
    if (last) known.lastPossible = { at: toUptime(last.to), longest: last.length.hi };
  }

  /** Overlaps as the journal last has them, and when it was last written to about them. */
  written({ overlaps }: GroupEvidence, wanted: readonly RecordedOverlap[]): { version: string; read(): Overlap[] } {
    const entries = wanted.flatMap(({ id = '' }) => overlaps.get(id) ?? []);
    return {
      version: entries.map(({ at }) => at).join(),
      read: () => entries.map(({ base, overlap }) => onAxis(overlap, (at) => base.time(at))),
    };
  }
}

/** Tenures can outlast the record of their overlap, which must not then be proven and paged a second time. */
function isForgotten({ forgottenUntil }: GroupEvidence, { id, live, to }: Overlap, age: Duration): boolean {
  if (age >= thresholds.overlapExported) return true;
  return !id && !live && forgottenUntil !== undefined && to < timeOf(forgottenUntil) + 0.5;
}

function incidentNear(overlap: Overlap, others: readonly Found[]): string | undefined {
  const isNear = ({ from, to, incident }: Overlap) =>
    incident !== undefined &&
    Math.max(from, overlap.from) - Math.min(to, overlap.to) < thresholds.quietBetweenIncidents;
  return others.find((other) => isNear(other.overlap))?.overlap.incident;
}
