import type { Contract, MemberState, Reading } from '../model/ttl.js';
import { type Bracket, shift, subtract } from '../time/bracket.js';
import type { Clock, Duration, Instant, Timed } from '../time/clock.js';
import type { Canary } from './canary.js';
import { allowed, brokenLimit } from './contract.js';
import { type Change, doubtAbout, type Snapshot } from './early-end.js';
import type { DeletionCheck, Member } from './member.js';
import { type Finding, Watch } from './watch.js';

export interface StoreTraits {
  deadlineClock: 'writer' | 'client' | 'none';
  resolution: Duration;
  readExpires?: boolean;
  evicts?: boolean;
}

/** Where a canary was written, and how every member that holds it stood then. */
interface Origin {
  writer: Member;
  before: Map<Member, Snapshot>;
}

type Vanished = Extract<Finding, { type: 'vanished' }>;

/** Joins the members of one store: who sets whose deadlines, the skew that follows, and why a canary went early. */
export class Store {
  readonly members = new Set<Member>();
  /** Each chosen writer, with the members that hold its records, itself included. */
  groups = new Map<Member, Member[]>();
  #writerOf = new Map<Member, Member>();
  readonly #origins = new WeakMap<Canary, Origin>();
  readonly #unexplained = new Set<{ member: Member; canary: Canary; end: Vanished }>();
  #distrustedAt: Instant = -Infinity;
  #slewing = false;

  constructor(
    private readonly traits: StoreTraits,
    readonly contract: Contract,
    private readonly clock: Clock,
    /** Asks for a fresh reading of these members' roles and clocks. */
    private readonly survey: (members: Iterable<Member>) => void,
  ) {}

  writerOf(member: Member): Member | undefined {
    return this.#writerOf.get(member);
  }

  remove(member: Member): void {
    this.members.delete(member);
    member.up = false;
    member.watches.clear();
    member.askedAt.state = member.askedAt.clock = Infinity;
    this.regroup();
  }

  /** Takes the answer to a question sent at `sent`, or its failure. Returns whether the groups have changed. */
  observeState(member: Member, sent: Instant, state: MemberState | undefined): boolean {
    const { state: before, up } = member;
    member.askedAt.state = sent;
    member.up = state !== undefined;
    member.state = state ?? before;
    const roleChanged = before !== undefined && before.writer !== member.state?.writer;
    // On a promoted replica our own read would delete the canary for all the others.
    if (roleChanged && this.traits.readExpires) member.abandon('failover');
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
  predicted(member: Member, now: Instant): Bracket | undefined {
    const { deadlineClock } = this.traits;
    const judging = member.base(now, 'judgingShift');
    if (!judging || deadlineClock === 'none') return undefined;
    if (deadlineClock === 'client') return shift({ lo: -judging.hi, hi: -judging.lo }, this.clock.wall() - now);
    const writer = this.writerOf(member);
    const setting = writer?.base(now, 'settingShift');
    if (!setting) return undefined;
    // One clock on both sides: how well it was read does not matter.
    return writer === member
      ? { lo: setting.lo - judging.lo, hi: setting.lo - judging.lo }
      : subtract(setting, judging);
  }

  /** Draws what follows from a new reading of this member's role or clock. */
  review(read: Member): void {
    const now = this.clock.now();
    for (const member of this.groups.get(read) ?? [read]) {
      const skew = member.traits.measured ? this.predicted(member, now) : undefined;
      if (!skew) continue;
      member.predictedAt = now;
      const direction = brokenLimit(this.contract, skew);
      if (direction !== member.predictedViolation) member.emit({ type: 'prediction', at: now, direction, skew });
      member.predictedViolation = direction;
    }
    for (const entry of this.#unexplained) {
      const origin = this.#origins.get(entry.canary) as Origin;
      if ([...origin.before.keys()].some((member) => member.surveyedAt < entry.end.at)) continue;
      this.#unexplained.delete(entry);
      this.#explain(entry.member, entry.canary, entry.end, origin);
    }
  }

  /** How the writer's group stands. Take it before a write, and hand it to `launch`. */
  origin(writer: Member): Origin {
    const now = this.clock.now();
    const group = this.groups.get(writer) ?? [writer];
    const snapshot = (member: Member) => ({ ...member.snapshot(now), predicted: this.predicted(member, now) });
    return { writer, before: new Map(group.map((member) => [member, snapshot(member)])) };
  }

  launch(canary: Canary, origin: Origin, members: readonly Member[]): void {
    this.#origins.set(canary, origin);
    for (const member of members) {
      const before = origin.before.get(member);
      if (this.#slewing || canary.written.lo < this.#distrustedAt) member.ledger.toldNothing('observer_clock');
      else if (this.members.has(member) && before?.identity === member.identity) member.follow(new Watch(canary));
    }
  }

  /** Our own clock has not measured true time, and while `slewing` still does not. Only a violation already proven stands. */
  distrustObserver(slewing = this.#slewing): void {
    this.#slewing = slewing;
    this.#distrustedAt = this.clock.now();
    for (const { member } of this.#unexplained) member.ledger.toldNothing('observer_clock');
    this.#unexplained.clear();
    for (const member of this.members)
      member.abandon('observer_clock', ({ overdue }) => !brokenLimit(this.contract, { lo: overdue, hi: Infinity }));
  }

  observeRead(member: Member, task: Watch | DeletionCheck, answer: Timed<Reading>): void {
    const { ledger } = member;
    const at = answer.received;
    member.readAt = at;
    if (!(task instanceof Watch)) {
      if (member.deletions.delete(task) && answer.value === 'served') ledger.missedDeletion(at);
      return;
    }
    if (!member.watches.has(task)) return;
    const { canary } = task;
    const predicted = this.predicted(member, at);
    const findings = task.observe(answer, {
      resolution: this.traits.resolution,
      tolerance: this.contract.tolerance,
      predicted,
      lastObserved: ledger.lastObserved(canary.variant),
    });
    if (task.over) member.watches.delete(task);
    for (const finding of findings) {
      if (finding.type === 'arrived') ledger.arrived(canary, finding.delay, at, predicted);
      else if (finding.type === 'overdue') ledger.overdue(canary, finding.skew, at);
      else if (finding.type === 'came_back') ledger.cameBack(at);
      else if (finding.type === 'inconclusive') ledger.toldNothing(finding.reason);
      else if (finding.type === 'vanished') this.#vanished(member, canary, finding);
      else {
        member.suspectSince = undefined;
        ledger.ended(canary, finding.observation, at);
      }
    }
  }

  /** Both at the write and now: after a freeze of ours, a prediction is wrong until both its clocks are read again. */
  #wasPredicted(member: Member, canary: Canary, { observation, controlGone }: Vanished): boolean {
    const accounts = (skew?: Bracket) => skew !== undefined && skew.hi < 0 && skew.lo <= observation.skew.hi;
    const before = this.#origins.get(canary)?.before.get(member);
    return !controlGone && accounts(before?.predicted) && accounts(this.predicted(member, this.clock.now()));
  }

  #vanished(member: Member, canary: Canary, end: Vanished): void {
    if (this.#wasPredicted(member, canary, end)) {
      member.ledger.ended(canary, end.observation, end.at);
      return;
    }
    this.#unexplained.add({ member, canary, end });
    this.survey(this.#origins.get(canary)?.before.keys() ?? []);
  }

  #explain(member: Member, canary: Canary, end: Vanished, { writer, before }: Origin): void {
    const now = this.clock.now();
    const change = (of: Member): Change => [before.get(of) ?? {}, of.snapshot(now)];
    const doubt =
      before.get(member)?.identity === member.identity
        ? doubtAbout({
            ...end,
            earlyBy: -end.observation.skew.hi,
            allowed: -allowed(this.contract).lo,
            evicts: this.traits.evicts ?? false,
            member: change(member),
            writer: change(writer),
            group: [...before.keys()].map(change),
            controlled: canary.control !== undefined,
            sharesHost: member.traits.sharesHost,
            repeated: (member.suspectSince ?? Infinity) < canary.written.lo,
          })
        : 'new_identity';
    if (doubt === 'observer_clock' || doubt === 'unconfirmed') member.suspectSince ??= end.at;
    if (doubt) member.ledger.toldNothing(doubt);
    else member.ledger.ended(canary, end.observation, now);
  }
}
