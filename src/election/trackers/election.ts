import type { Clock, Duration, Instant, Timed } from '../../core/time.ts';
import type { Claim, Holding, LeaderEvent, Tenure } from '../model.ts';
import { evidence } from './evidence.ts';
import { Member, type MemberIdentity } from './member.ts';
import { compareTerms } from './overlap.ts';
import { OverlapTracker } from './overlap-tracker.ts';
import { assignSlot } from './slots.ts';
import { StoreRecord, sameHolders } from './store-record.ts';
import type { TenureRules } from './tenures.ts';

export interface ElectionRules extends TenureRules {
  timeout: Duration;
  fenced: boolean;
  resignsWithin?: Duration;
  followersKnowTerm: boolean;
  /** `lag` is how long the store may take to learn of a new leader. */
  store?: { interval: Duration; lag: Duration };
}

export type Remembered = Pick<Extract<LeaderEvent, { type: 'tenure' }>, 'host' | 'slot' | 'tenure'>;

type Detail<E> = E extends LeaderEvent ? Omit<E, 'at' | 'election'> : never;

/** Longer than the longest scrape interval, so that a departed member's last edge is read. */
const DEPARTED_LIFE: Duration = 75;
const LONGEST_CHECKPOINT: Duration = 600;
const MAX_UNCHECKED_CLAIMS = 256;

/** One election as one observer sees it. It takes answers and gives events and state, with no I/O. */
export class Election {
  readonly members = new Map<string, Member>();
  readonly overlaps: OverlapTracker;
  readonly store: StoreRecord;
  termRegressedAt?: Instant;
  #holding?: Holding;
  #tidiedAt: Instant = 0;
  readonly name: string;
  readonly rules: ElectionRules;
  readonly #clock: Pick<Clock, 'now'>;
  readonly #onEvent: (event: LeaderEvent) => void;

  constructor(name: string, rules: ElectionRules, clock: Pick<Clock, 'now'>, onEvent: (event: LeaderEvent) => void) {
    this.name = name;
    this.rules = rules;
    this.#clock = clock;
    this.#onEvent = onEvent;
    this.overlaps = new OverlapTracker(rules.fenced, 2 * rules.interval, (overlap) =>
      this.#emit({ type: 'overlap', overlap }),
    );
    this.store = new StoreRecord(2 * (rules.store?.interval ?? 0));
  }

  get watched(): Member[] {
    return [...this.members.values()].filter((member) => member.leftAt === undefined);
  }

  /** Takes up the tenures that an earlier daemon wrote down, oldest first, before any member joins. */
  restore(records: readonly Remembered[]): void {
    const now = this.#clock.now();
    const newest = new Map(records.map((record) => [record.tenure.member, record]));
    for (const [name, { host, tenure }] of newest) {
      const member = new Member({ name, host, aliases: [] }, this.rules, now, tenure);
      member.leftAt = now;
      this.members.set(name, member);
    }
    for (const { tenure, slot } of records) {
      tenure.open &&= newest.get(tenure.member)?.tenure === tenure;
      // Back in its own slot, it keeps the edges that Prometheus has placed for it.
      const slots = this.members.get(tenure.member)?.slots;
      if (slots && slot !== undefined) slots[slot] = tenure;
    }
    this.overlaps.restore(records.map((record) => record.tenure));
  }

  /** What `restore` needs to carry on from here. */
  remembered(): Remembered[] {
    return [...this.members.values()].flatMap(({ identity, slots }) =>
      slots.flatMap((tenure, slot) => (tenure ? [{ host: identity.host, slot, tenure }] : [])),
    );
  }

  join(identity: MemberIdentity): Member {
    const member = this.members.get(identity.name) ?? new Member(identity, this.rules, this.#clock.now());
    member.identity = { ...identity };
    member.leftAt = undefined;
    this.members.set(identity.name, member);
    return member;
  }

  leave(member: Member): void {
    member.leftAt = this.#clock.now();
    member.answer = undefined;
    this.#record(member, member.tracker.close(member.leftAt));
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
    const { leader, term, identity, clock } = answer.value;
    member.answer = answer;
    if (term !== undefined && (leader || this.rules.followersKnowTerm)) {
      if (member.term && member.term.identity === identity && term < member.term.value)
        this.termRegressedAt = answer.received;
      member.term = { value: term, identity };
    }
    const step = clock && member.clock.observe({ ...answer, value: clock }, identity);
    if (step === undefined) return;
    member.lastStep = { size: step, at: answer.received };
    this.#emit({ type: 'member_step', member: member.name, host: member.identity.host, size: step });
  }

  track(member: Member, answer: Timed<Claim>, leading = this.leads(answer.value)): void {
    const counted =
      leading === answer.value.leader
        ? answer
        : { ...answer, value: { ...answer.value, leader: leading, edges: undefined } };
    this.#record(member, member.tracker.observe(counted));
    const { store, claimLag } = this.rules;
    if (!store) return;
    const tenure = member.tracker.open;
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
    if (holding.term !== undefined && holding.term < (previous?.term ?? holding.term))
      this.termRegressedAt = read.received;
    if (!previous || !sameHolders(previous, holding))
      this.#emit({ type: 'holder', holders: this.holderNames(holding) });
    for (const member of this.members.values()) this.#checkAgainstStore(member);
  }

  missStore(): void {
    this.store.miss();
    for (const member of this.members.values()) {
      member.unchecked = [];
      member.stale = false;
    }
  }

  holderNames({ holders }: Holding): string[] {
    const { watched } = this;
    return [...new Set(holders.map((holder) => watched.find((member) => member.isCalled(holder))?.name ?? holder))];
  }

  /** Whether the holder is this member, under any of its server's addresses. */
  isHolder(member: Member, holder: string): boolean {
    if (member.isCalled(holder)) return true;
    const identity = member.answer?.value.identity;
    return (
      identity !== undefined &&
      this.watched.some((other) => other.answer?.value.identity === identity && other.isCalled(holder))
    );
  }

  /** The members that are second addresses of a server, each with that server's first member. */
  aliases(): Map<Member, Member> {
    const servers = new Map<string, Member>();
    const aliases = new Map<Member, Member>();
    for (const member of this.members.values()) {
      const identity = member.answer?.value.identity;
      if (identity === undefined) continue;
      const first = servers.get(identity);
      if (first) aliases.set(member, first);
      else servers.set(identity, member);
    }
    return aliases;
  }

  /** Writes down how far everything that is still open has come. */
  flush(): void {
    for (const member of this.members.values()) if (member.tracker.open) this.#emitTenure(member, member.tracker.open);
    this.overlaps.flush();
  }

  /** Lets old evidence go. */
  tidy(now: Instant): void {
    if (now - this.#tidiedAt < 1) return;
    this.#tidiedAt = now;
    for (const member of this.members.values()) {
      if (member.leftAt !== undefined && now - member.leftAt > DEPARTED_LIFE) {
        this.#record(member, member.tracker.close(member.leftAt));
        this.members.delete(member.name);
      }
      member.slots.forEach((tenure, slot) => {
        if (tenure && !tenure.open && tenure.end.lo < now - evidence.life) member.slots[slot] = undefined;
      });
    }
    this.overlaps.forget(now);
  }

  #record(member: Member, changed: readonly Tenure[], checkpoint = false): void {
    const now = this.#clock.now();
    for (const tenure of changed) {
      const isNew = !member.slots.includes(tenure);
      if (isNew) this.#began(member, tenure);
      // An open tenure is written down each time that it has doubled, so that a crash loses little of it.
      const wait = Math.min(Math.max(1, member.recordedUntil - tenure.start.hi), LONGEST_CHECKPOINT);
      if (isNew || checkpoint || !tenure.open || tenure.end.lo - member.recordedUntil >= wait)
        this.#emitTenure(member, tenure);
    }
    if (!member.tracker.open) member.stale = false;
    this.overlaps.update(changed, now);
    this.tidy(now);
  }

  #began(member: Member, tenure: Tenure): void {
    if (member.slots.some((earlier) => earlier?.since === tenure.since)) member.splits++;
    else member.takeovers++;
    assignSlot(member.slots, tenure);
    // Only the tenure before it counts: after a reset of the terms, each new one is lower than some old one.
    const previous = this.overlaps.tenures.at(-1);
    if (
      previous &&
      previous.member !== member.name &&
      previous.start.hi < tenure.start.lo &&
      compareTerms(tenure, previous) < 0
    ) {
      this.termRegressedAt = tenure.start.hi;
    }
  }

  #checkAgainstStore(member: Member): void {
    for (let claim = member.unchecked[0]; claim; claim = member.unchecked[0]) {
      const stale = this.store.namedAnother(claim.moment, (holder) => this.isHolder(member, holder));
      if (stale === undefined) return;
      member.unchecked.shift();
      member.stale = stale && claim.tenure.open;
      if (!stale) continue;
      member.lastStaleAt = claim.moment.lo;
      if (claim.tenure.disowned) continue;
      claim.tenure.disowned = true;
      this.#emitTenure(member, claim.tenure);
      this.overlaps.update([claim.tenure], this.#clock.now());
    }
  }

  #emitTenure(member: Member, tenure: Tenure): void {
    if (tenure.open) member.recordedUntil = tenure.end.lo;
    const slot = member.slots.includes(tenure) ? member.slots.indexOf(tenure) : undefined;
    this.#emit({ type: 'tenure', host: member.identity.host, fenced: this.rules.fenced, slot, tenure: { ...tenure } });
  }

  #emit(detail: Detail<LeaderEvent>): void {
    this.#onEvent({ ...detail, at: this.#clock.now(), election: this.name });
  }
}
