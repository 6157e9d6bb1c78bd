import type { Clock, Duration, Instant, Timed } from '../../core/time.ts';
import type { Claim, Fencing, Holding, LeaderEvent, Tenure } from '../model.ts';
import { LockHealth } from './lock-health.ts';
import { Member, type MemberIdentity } from './member.ts';
import type { PaceRules } from './pace.ts';
import type { Weight } from './pending-claims.ts';
import { StoreRecord, sameHolders } from './store-record.ts';
import { runOf } from './tenures.ts';

export interface ElectionRules extends PaceRules, Fencing {
  timeout: Duration;
  expectedMembers: number;
  followersKnowTerm: boolean;
  /** `lag` is how long the store may take to learn of a new leader. */
  store?: { interval: Duration; lag: Duration };
}

export type RememberedTenure = Pick<Extract<LeaderEvent, { type: 'tenure' }>, 'host' | 'tenure'>;

/** What one watch of an election hands on to the next. */
export interface Remembered {
  /** Each member's newest. */
  tenures: RememberedTenure[];
  unledSince?: Instant;
}

type Detail<E> = E extends LeaderEvent ? Omit<E, 'at' | 'election'> : never;

/** How long a member that is no longer listed is remembered, in case discovery lists it again. */
const DEPARTED_LIFE: Duration = 75;
const LONGEST_CHECKPOINT: Duration = 600;
/** A time without a leader is written down once it is this long, and then again and again, so that a crash loses little. */
const UNLED_WRITTEN = { after: 3600, every: 6 * 3600 };
const TWIN_SOUGHT_FOR: Duration = 10;
const MAX_UNCHECKED_CLAIMS = 256;

/** A name and its IP address are one server. Two names at one IP address may be two. */
const haveOneAddress = (a: Claim, b?: Claim): boolean =>
  a.address !== undefined &&
  a.address === b?.address &&
  (a.virtualHost === undefined || b.virtualHost === undefined || a.virtualHost === b.virtualHost);

/** One election as one observer sees it. It takes answers and gives events and state, with no I/O. */
export class Election {
  readonly members = new Map<string, Member>();
  readonly store: StoreRecord;
  termRegressedAt?: Instant;
  #holding?: Holding;
  readonly lock = new LockHealth();
  /** The store has named a member, so its holders are names and not tokens. */
  #namesMembers = false;
  #tidiedAt: Instant = 0;
  #unledSince?: Instant;
  #unledWrittenAt: Instant = -Infinity;
  readonly name: string;
  readonly rules: ElectionRules;
  readonly #clock: Pick<Clock, 'now'>;
  readonly #onEvent: (event: LeaderEvent) => void;

  constructor(name: string, rules: ElectionRules, clock: Pick<Clock, 'now'>, onEvent: (event: LeaderEvent) => void) {
    this.name = name;
    this.rules = rules;
    this.#clock = clock;
    this.#onEvent = onEvent;
    this.store = new StoreRecord(2 * (rules.store?.interval ?? 0));
  }

  get watched(): Member[] {
    return [...this.members.values()].filter((member) => member.leftAt === undefined);
  }

  /** When a member last may have led, or when the first joined if none has. Undefined while one leads. */
  unledSince(now: Instant): Instant | undefined {
    return this.watched.some((member) => this.claimOf(member, now)?.leader) ? undefined : this.#unledSince;
  }

  /** Carries on from an earlier watch, before any member joins. */
  restore({ tenures, unledSince }: Remembered): void {
    const now = this.#clock.now();
    this.#unledSince = unledSince;
    for (const { host, tenure } of tenures) {
      const member = new Member({ name: tenure.member, host, aliases: [] }, this.members, this.rules, now, tenure);
      member.leftAt = now;
      this.members.set(tenure.member, member);
    }
  }

  /** What `restore` needs to carry on from here. */
  remembered(): Remembered {
    const tenures = [...this.members.values()].flatMap(({ identity: { host }, tracker: { newest: tenure } }) =>
      tenure ? [{ host, tenure }] : [],
    );
    return { tenures, unledSince: this.unledSince(this.#clock.now()) };
  }

  join(identity: MemberIdentity): Member {
    const member = this.members.get(identity.name) ?? new Member(identity, this.members, this.rules, this.#clock.now());
    member.identity = { ...identity };
    member.leftAt = undefined;
    this.#unledSince ??= this.#clock.now();
    this.members.set(identity.name, member);
    return member;
  }

  leave(member: Member): void {
    member.leftAt = this.#clock.now();
    member.answer = undefined;
    this.#record(member, member.tracker.abandon(member.leftAt));
  }

  /** The member's answer, unless it failed since or is too old to speak for the present, as after a stall of ours. */
  claimOf({ answer }: Member, now: Instant): Claim | undefined {
    return answer && now - answer.received <= 2 * this.rules.interval + this.rules.timeout ? answer.value : undefined;
  }

  /** Where nothing fences it, a member that takes writes leads, whatever it believes. */
  leads({ leader, writable }: Claim): boolean {
    return leader || (writable === true && !this.rules.fenced);
  }

  /** Notes what an answer says of the present. `track` must follow, at once or when it is known whether the claim counts. */
  noteAnswer(member: Member, answer: Timed<Claim>): void {
    const { leader, term, identity, clock, clockIsRough } = answer.value;
    member.answer = answer;
    const { expectedMembers } = this.rules;
    if (!member.announced)
      this.#emit({ type: 'member', member: member.name, host: member.identity.host, expectedMembers });
    member.announced = true;
    if (term !== undefined && (leader || this.rules.followersKnowTerm)) {
      if (member.term && member.term.identity === identity && term < member.term.value)
        this.termRegressedAt = answer.received;
      member.term = { value: term, identity };
    }
    if (!clock) return;
    // A cached reply shows the clock as it was. By now it can be later by as much as the reply is old.
    const age = member.clockAge.of(answer, this.rules.interval);
    const step = member.clock.observe({ ...answer, value: { ...clock, grain: clock.grain + age } }, identity);
    if (step === undefined || clockIsRough || age > 0) return;
    member.lastStep = { size: step, at: answer.received };
    this.#emit({ type: 'member_step', member: member.name, host: member.identity.host, size: step });
  }

  track(member: Member, answer: Timed<Claim>, weight: Weight = 'counts'): void {
    if (weight === 'doubtful') {
      // Neither a yes nor a no, so an overlap stays possible and is not proven.
      member.inDoubt = true;
      member.stale = false;
      this.#record(member, member.tracker.miss(answer.received));
      return;
    }
    const leading = weight === 'counts' && this.leads(answer.value);
    // It did answer meanwhile, so the doubtful stretch must not be told as a silence that it came back from.
    if (member.inDoubt && leading) this.#record(member, member.tracker.abandon(answer.sent));
    member.inDoubt = false;
    const counted =
      leading === answer.value.leader
        ? answer
        : { ...answer, value: { ...answer.value, leader: leading, edges: undefined } };
    const { open: before } = member.tracker;
    const [silences, sameAs] = [before?.silences, before?.sameAs];
    const changed = member.tracker.observe(counted);
    const tenure = member.tracker.open;
    // Looking for a twin costs a pass over the members, so it is done only in the first answers of a tenure.
    if (changed.length > 0 && (!tenure || tenure.end.lo - tenure.start.hi < TWIN_SOUGHT_FOR))
      member.sameAs = this.#twinOf(member, answer.value);
    for (const each of changed) each.sameAs ??= member.sameAs?.name;
    if (tenure) {
      tenure.unclaimed = !answer.value.leader || undefined;
      tenure.clock = answer.value.clock && member.clock.base(answer.received);
    }
    this.#record(member, changed, tenure === before && (tenure?.silences !== silences || tenure?.sameAs !== sameAs));
    const { store, claimLag } = this.rules;
    if (!store) return;
    if (tenure && member.unchecked.length < MAX_UNCHECKED_CLAIMS) {
      member.unchecked.push({ moment: { lo: answer.sent - claimLag, hi: answer.received + store.lag }, tenure });
    }
    this.#checkAgainstStore(member);
  }

  miss(member: Member): void {
    const wasAnswering = member.answer !== undefined;
    member.answer = undefined;
    member.stale = false;
    this.#record(member, member.tracker.miss(this.#clock.now()), wasAnswering);
  }

  noteStore(read: Timed<Holding>): void {
    const previous = this.#holding;
    const holding = read.value;
    this.#holding = holding;
    this.store.observe(read);
    this.lock.observe(read);
    if (holding.mayBeToken) this.#namesMembers ||= holding.holders.some((holder) => this.#called(holder).length > 0);
    if (holding.term !== undefined && holding.term < (previous?.term ?? holding.term))
      this.termRegressedAt = read.received;
    if (!previous || !sameHolders(previous, holding))
      this.#emit({ type: 'holder', holders: this.holderNames(holding) });
    for (const member of this.members.values()) this.#checkAgainstStore(member);
  }

  get mayHoldTokens(): boolean {
    return this.#holding?.mayBeToken === true && !this.#namesMembers;
  }

  missStore(): void {
    this.store.miss();
    for (const member of this.members.values()) {
      member.unchecked = [];
      member.stale = false;
    }
  }

  holderNames({ holders }: Holding): string[] {
    return [...new Set(holders.map((holder) => this.#called(holder)[0]?.name ?? holder))];
  }

  /** The members that a holder can be. An exact name wins over another spelling. */
  #called(holder: string): Member[] {
    const { watched } = this;
    const exactly = watched.filter((member) => member.isCalled(holder));
    return exactly.length > 0 ? exactly : watched.filter((member) => member.resembles(holder));
  }

  /** Whether the holder is this member, under any of its server's addresses. */
  isHolder(member: Member, holder: string): boolean {
    if (member.isCalled(holder)) return true;
    const identity = member.answer?.value.identity;
    return this.#called(holder).some(
      (other) => other === member || (identity !== undefined && other.answer?.value.identity === identity),
    );
  }

  /** The members that are second addresses of a server, each with that server's first member. */
  aliases(): Map<Member, Member> {
    const servers = new Map<string, Member[]>();
    const aliases = new Map<Member, Member>();
    for (const member of this.members.values()) {
      const twin = member.sameAs;
      if (twin?.answer && member.answer && !aliases.has(twin) && (twin.sameAs !== member || twin.name < member.name))
        aliases.set(member, twin);
      const claim = member.answer?.value;
      const key = claim?.identity ?? claim?.address;
      if (!claim || key === undefined) continue;
      const alike = servers.getOrInsertComputed(key, () => []);
      const first = alike.find(({ answer }) => claim.identity !== undefined || haveOneAddress(claim, answer?.value));
      if (first) aliases.set(member, first);
      else alike.push(member);
    }
    return aliases;
  }

  /** Writes down how far everything that is still open has come. */
  flush(): void {
    for (const member of this.members.values()) if (member.tracker.open) this.#emitTenure(member, member.tracker.open);
    this.#emitUnled(this.#clock.now());
  }

  /** Forgets the members that have left. */
  tidy(now: Instant): void {
    if (now - this.#tidiedAt < 1) return;
    this.#tidiedAt = now;
    for (const member of this.members.values()) {
      if (member.leftAt !== undefined && now - member.leftAt > DEPARTED_LIFE) {
        this.#record(member, member.tracker.abandon(member.leftAt));
        this.members.delete(member.name);
      }
    }
  }

  #record(member: Member, changed: readonly Tenure[], checkpoint = false): void {
    const now = this.#clock.now();
    if (changed.length > 0) [this.#unledSince, this.#unledWrittenAt] = [now, -Infinity];
    if (now - (this.#unledSince ?? now) > UNLED_WRITTEN.after && now - this.#unledWrittenAt > UNLED_WRITTEN.every)
      this.#emitUnled(now);
    for (const tenure of changed) {
      const isNew = tenure.serial > (member.recorded?.serial ?? 0);
      if (isNew) this.#began(member, tenure);
      // An open tenure is written down each time that it has doubled, so that a crash loses little of it.
      const wait = Math.min(Math.max(1, member.recordedUntil - tenure.start.hi), LONGEST_CHECKPOINT);
      if (isNew || checkpoint || !tenure.open || tenure.end.lo - member.recordedUntil >= wait)
        this.#emitTenure(member, tenure);
    }
    if (!member.tracker.open) member.stale = false;
    this.tidy(now);
  }

  #began(member: Member, tenure: Tenure): void {
    const before = member.recorded;
    if (before && runOf(before) === runOf(tenure) && before.since === tenure.since) member.splits++;
    else member.takeovers++;
    member.recorded = tenure;
  }

  /** One process under two names would prove a split brain with itself. A system that names its servers needs none of this. */
  #twinOf(member: Member, claim: Claim): Member | undefined {
    if (claim.identity !== undefined) return undefined;
    for (const other of this.members.values()) {
      const known = other.answer?.value;
      if (other === member || !known || known.identity !== undefined) continue;
      if (haveOneAddress(claim, known) || member.tracker.reportsTheSameAs(other.tracker)) return other;
    }
    return undefined;
  }

  #checkAgainstStore(member: Member): void {
    for (let claim = member.unchecked[0]; claim; claim = member.unchecked[0]) {
      const stale = this.store.namedAnother(
        claim.moment,
        (holder) => this.mayHoldTokens || this.isHolder(member, holder),
      );
      if (stale === undefined) return;
      member.unchecked.shift();
      member.stale = stale && claim.tenure.open;
      if (!stale) continue;
      member.lastStaleAt = claim.moment.lo;
      if (claim.tenure.disowned) continue;
      claim.tenure.disowned = true;
      claim.tenure.disownedAt = claim.moment.lo;
      this.#emitTenure(member, claim.tenure);
    }
  }

  #emitUnled(now: Instant): void {
    const since = this.unledSince(now);
    this.#unledWrittenAt = now;
    if (since !== undefined) this.#emit({ type: 'unled', since });
  }

  #emitTenure(member: Member, tenure: Tenure): void {
    if (tenure.open) member.recordedUntil = tenure.end.lo;
    const { fenced, resignsWithin } = this.rules;
    this.#emit({ type: 'tenure', host: member.identity.host, fenced, resignsWithin, tenure: { ...tenure } });
  }

  #emit(detail: Detail<LeaderEvent>): void {
    this.#onEvent({ ...detail, at: this.#clock.now(), election: this.name });
  }
}
