import { type Bracket, hull, shift, subtract } from '../../core/bracket.ts';
import type { Clock, Duration, Instant, Timed } from '../../core/time.ts';
import type { Contract, MemberState, Reading } from '../model.ts';
import type { Canary } from './canary.ts';
import { allowed, brokenLimit, verdictOn } from './contract.ts';
import { type Change, doubtAbout, type Snapshot } from './early-end.ts';
import type { DeletionCheck, TtlMember } from './member.ts';
import { CanaryWatch, type Outcome } from './watch.ts';

export interface StoreTraits {
  deadlineClock: 'writer' | 'client' | 'none';
  resolution: Duration;
  readExpires?: boolean;
  evicts?: boolean;
}

/** Where a canary was written, and how every member that holds it stood then. */
interface Origin {
  writer: TtlMember;
  before: Map<TtlMember, Snapshot>;
}

type Vanished = Extract<Outcome, { type: 'vanished' }>;

/** Joins the members of one store: who sets whose deadlines, the skew that follows, and why a canary went early. */
export class TtlStore {
  readonly members = new Set<TtlMember>();
  /** Each chosen writer, with the members that hold its records, itself included. */
  groups = new Map<TtlMember, TtlMember[]>();
  #writerOf = new Map<TtlMember, TtlMember>();
  readonly #origins = new WeakMap<Canary, Origin>();
  readonly #unexplained = new Set<{ member: TtlMember; canary: Canary; end: Vanished }>();
  /** The canaries that were written since each member's clock was last read. */
  readonly #sinceReading = new WeakMap<TtlMember, Canary[]>();
  #distrustedAt: Instant = -Infinity;
  #slewing = false;
  readonly #traits: StoreTraits;
  readonly contract: Contract;
  readonly #clock: Clock;
  /** Asks for a fresh reading of these members' roles and clocks. */
  readonly #survey: (members: Iterable<TtlMember>) => void;

  constructor(traits: StoreTraits, contract: Contract, clock: Clock, survey: (members: Iterable<TtlMember>) => void) {
    this.#traits = traits;
    this.contract = contract;
    this.#clock = clock;
    this.#survey = survey;
  }

  writerOf(member: TtlMember): TtlMember | undefined {
    return this.#writerOf.get(member);
  }

  remove(member: TtlMember): void {
    this.members.delete(member);
    member.retire(this.#clock.now());
    member.up = false;
    member.watches.clear();
    member.askedAt.state = member.askedAt.clock = Infinity;
    this.regroup();
  }

  /** Takes the answer to a question sent at `sent`, or its failure. Returns whether the groups have changed. */
  observeState(member: TtlMember, sent: Instant, state: MemberState | undefined): boolean {
    const { state: before, up } = member;
    member.askedAt.state = sent;
    member.up = state !== undefined;
    member.state = state ?? before;
    const roleChanged = before !== undefined && before.writer !== member.state?.writer;
    // On a promoted replica our own read would delete the canary for all the others.
    if (roleChanged && this.#traits.readExpires) member.abandon('failover');
    const changed =
      roleChanged || up !== member.up || !before !== !member.state || before?.group !== member.state?.group;
    if (changed) this.regroup();
    this.review(member);
    return changed;
  }

  regroup(): void {
    const writers = [...this.members].filter(({ up, state }) => up && state?.writer);
    const firstIn = new Map(writers.toReversed().map((writer) => [writer.state?.group, writer]));
    this.groups = new Map();
    this.#writerOf = new Map();
    for (const member of this.members) {
      const group = member.state?.group;
      const writer =
        member.state && (group === undefined ? writers[0] : (firstIn.get(group) ?? firstIn.get(undefined)));
      if (!writer) continue;
      this.#writerOf.set(member, writer);
      const followers = this.groups.get(writer) ?? [];
      this.groups.set(writer, followers);
      followers.push(member);
    }
  }

  /** The deadline-setter's clock minus the member's. */
  predicted(member: TtlMember, now: Instant): Bracket | undefined {
    const { deadlineClock } = this.#traits;
    const judging = member.base(now, 'judgingShift');
    if (!judging || deadlineClock === 'none') return undefined;
    if (deadlineClock === 'client') return shift({ lo: -judging.hi, hi: -judging.lo }, this.#clock.wall() - now);
    const writer = this.writerOf(member);
    const setting = writer?.base(now, 'settingShift');
    if (!setting) return undefined;
    // One clock on both sides: how well it was read does not matter.
    return writer === member
      ? { lo: setting.lo - judging.lo, hi: setting.lo - judging.lo }
      : subtract(setting, judging);
  }

  /** Draws what follows from a new reading of this member's role or clock. */
  review(read: TtlMember): void {
    const now = this.#clock.now();
    for (const member of this.groups.get(read) ?? [read]) {
      const skew = member.traits.measured ? this.predicted(member, now) : undefined;
      if (!skew) continue;
      const verdict = verdictOn(this.contract, skew);
      if (verdict !== 'unknown') member.clockSuspect = verdict === 'violated';
      member.predict(skew, brokenLimit(this.contract, skew), now, this.#clock.wall());
    }
    this.#widenBaselines(read, now);
    for (const entry of this.#unexplained) {
      const origin = this.#origins.get(entry.canary) as Origin;
      if ([...origin.before.keys()].some((member) => member.surveyedAt < entry.end.at)) continue;
      this.#unexplained.delete(entry);
      this.#explain(entry.member, entry.canary, entry.end, origin);
    }
  }

  /**
   * A member's clock is read only every few seconds, so a jump that shows after a write may have come before it, and
   * then explains nothing. The clock at the write is known only to lie between the readings on either side.
   */
  #widenBaselines(member: TtlMember, now: Instant): void {
    const base = member.base(now);
    const canaries = this.#sinceReading.get(member) ?? [];
    while (canaries[0] && canaries[0].written.hi <= member.askedAt.clock) {
      const before = this.#origins.get(canaries.shift() as Canary)?.before.get(member);
      if (before?.base) before.base = base && hull(before.base, base);
    }
  }

  /** How the writer's group stands. Take it before a write, and hand it to `launch`. */
  origin(writer: TtlMember): Origin {
    const now = this.#clock.now();
    const group = this.groups.get(writer) ?? [writer];
    const snapshot = (member: TtlMember) => ({ ...member.snapshot(now), predicted: this.predicted(member, now) });
    return { writer, before: new Map(group.map((member) => [member, snapshot(member)])) };
  }

  launch(canary: Canary, origin: Origin, members: readonly TtlMember[]): void {
    this.#origins.set(canary, origin);
    const clocked = [...origin.before.keys()].filter(({ traits }) => traits.hasClock);
    for (const member of clocked) this.#sinceReading.getOrInsert(member, []).push(canary);
    this.#survey(clocked);
    for (const member of members) {
      const before = origin.before.get(member);
      if (this.#slewing || canary.written.lo < this.#distrustedAt) member.results.toldNothing('observer_clock');
      else if (this.members.has(member) && before?.identity === member.identity) member.follow(new CanaryWatch(canary));
    }
  }

  /** Our own clock has not measured true time, and while `slewing` still does not. Only a violation already proven stands. */
  distrustObserver(slewing = this.#slewing): void {
    this.#slewing = slewing;
    this.#distrustedAt = this.#clock.now();
    for (const { member } of this.#unexplained) member.results.toldNothing('observer_clock');
    this.#unexplained.clear();
    for (const member of this.members)
      member.abandon('observer_clock', ({ overdue }) => !brokenLimit(this.contract, { lo: overdue, hi: Infinity }));
  }

  observeRead(member: TtlMember, task: CanaryWatch | DeletionCheck, answer: Timed<Reading>): void {
    const { results } = member;
    const at = answer.received;
    member.readAt = at;
    if (!(task instanceof CanaryWatch)) {
      if (member.deletions.delete(task) && answer.value === 'served') results.missedDeletion(at);
      return;
    }
    if (!member.watches.has(task)) return;
    const { canary } = task;
    const predicted = this.predicted(member, at);
    const findings = task.observe(answer, {
      resolution: this.#traits.resolution,
      tolerance: this.contract.tolerance,
      predicted,
      lastObserved: results.lastObserved(canary.variant),
    });
    if (task.over) member.watches.delete(task);
    for (const outcome of findings) {
      if (outcome.type === 'arrived') results.arrived(canary, outcome.delay, at, predicted);
      else if (outcome.type === 'overdue') results.overdue(canary, outcome.skew, at, outcome.skew >= member.overdue);
      else if (outcome.type === 'came_back') results.cameBack(at);
      else if (outcome.type === 'inconclusive') results.toldNothing(outcome.reason);
      else if (outcome.type === 'vanished') this.#vanished(member, canary, outcome);
      else {
        member.doubtedSince.clear();
        results.ended(canary, outcome.observation, at);
      }
    }
  }

  /** Both at the write and now: after a freeze of ours, a prediction is wrong until both its clocks are read again. */
  #wasPredicted(member: TtlMember, canary: Canary, { observation, controlGone }: Vanished): boolean {
    const accounts = (skew?: Bracket) => skew !== undefined && skew.hi < 0 && skew.lo <= observation.skew.hi;
    const before = this.#origins.get(canary)?.before.get(member);
    return !controlGone && accounts(before?.predicted) && accounts(this.predicted(member, this.#clock.now()));
  }

  #vanished(member: TtlMember, canary: Canary, end: Vanished): void {
    if (this.#wasPredicted(member, canary, end)) {
      member.results.ended(canary, end.observation, end.at, this.predicted(member, end.at));
      return;
    }
    this.#unexplained.add({ member, canary, end });
    this.#survey(this.#origins.get(canary)?.before.keys() ?? []);
  }

  #explain(member: TtlMember, canary: Canary, end: Vanished, { writer, before }: Origin): void {
    const now = this.#clock.now();
    const change = (of: TtlMember): Change => [before.get(of) ?? {}, of.snapshot(now)];
    const doubt =
      before.get(member)?.identity === member.identity
        ? doubtAbout({
            ...end,
            earlyBy: -end.observation.skew.hi,
            allowed: -allowed(this.contract).lo,
            evicts: this.#traits.evicts ?? false,
            member: change(member),
            writer: change(writer),
            group: [...before.keys()].map(change),
            controlled: canary.control !== undefined,
            sharesHost: member.traits.sharesHost,
            earlier: [...member.doubtedSince].flatMap(([reason, since]) => (since < canary.written.lo ? [reason] : [])),
          })
        : 'new_identity';
    if (doubt === 'observer_clock' || doubt === 'unconfirmed') member.doubtedSince.getOrInsert(doubt, end.at);
    if (doubt) member.results.toldNothing(doubt);
    else member.results.ended(canary, end.observation, now);
  }
}
