import { type Bracket, radius } from '../../core/bracket.ts';
import type { FollowedClock } from '../../core/placement.ts';
import { type Duration, FASTEST_SLEW, type Instant, type Timed } from '../../core/time.ts';
import type { Claim, Tenure } from '../model.ts';
import { MemberUptime, type OtherClocks } from './member-uptime.ts';
import { Pace, type PaceRules } from './pace.ts';
import { ReplyAge } from './reply-age.ts';

const BRIEF_GAP: Duration = 10;
/** A shorter wait for an answer is no pause of the member. */
const SHORTEST_SILENCE: Duration = 1;
const SILENCES_APART: Duration = 30;
const SILENCES_KEPT = 4;

/** Turns one member's answers into tenures. */
export class TenureTracker {
  readonly pace: Pace;
  #newest?: Tenure;
  /** The earliest moment that the last answer can speak of. */
  #lookedAt: Instant;
  #hasAnswered: boolean;
  /** This daemon, and not an earlier one, has had an answer. */
  #asked = false;
  #failedSinceAnswer = false;
  #lastSilence?: Bracket;
  #position?: number;
  /** Only for a member that reports its own edges. */
  #uptime?: MemberUptime;
  readonly #replyAge = new ReplyAge();
  readonly #member: string;
  readonly #rules: PaceRules;
  readonly #otherClocks: OtherClocks;

  /** `newest` is where an earlier daemon left off. */
  constructor(member: string, rules: PaceRules, otherClocks: OtherClocks, watchedSince: Instant, newest?: Tenure) {
    this.#otherClocks = otherClocks;
    this.#member = member;
    this.#rules = rules;
    this.pace = new Pace(rules);
    this.#newest = newest;
    this.#hasAnswered = newest?.open ?? false;
    this.#lookedAt = newest?.open ? newest.end.lo : watchedSince;
  }

  get newest(): Tenure | undefined {
    return this.#newest;
  }

  get open(): Tenure | undefined {
    return this.#newest?.open ? this.#newest : undefined;
  }

  /** The member's own clock, if it reports its edges. */
  get clock(): FollowedClock | undefined {
    return this.#uptime?.clock;
  }

  /** Whether the two report one clock and one tenure on it, as only one process under two names does. */
  reportsTheSameAs(other: TenureTracker): boolean {
    return Boolean(other.#uptime && this.#uptime?.isSameAs(other.#uptime));
  }

  /** Returns the tenures that began, grew or ended. They are changed in place. */
  observe(answer: Timed<Claim>): Tenure[] {
    const { sent, received, value } = answer;
    const window = { lo: this.#lookedAt, hi: received };
    const lag = this.#rules.claimLag + this.#replyAge.of(answer, this.#rules.interval);
    const askedAt = sent - lag;
    const before = this.open;
    const bracketed = this.#uptime?.goesOnIn(value) ?? false;
    if (!bracketed) this.#uptime = value.edges && new MemberUptime(value.identity, this.#otherClocks);
    if (value.edges) this.#uptime?.read(value.edges, askedAt + (value.queuedFor ?? 0), received);
    const narrowed = this.#uptime?.narrowEdges(received) ?? [];
    const gap = Math.max(0, window.hi - window.lo - lag);
    // A gap in which we asked nothing is our own stall, and says nothing of the member.
    const wasSilent =
      gap >= SHORTEST_SILENCE &&
      (this.#failedSinceAnswer ||
        received - sent >= SHORTEST_SILENCE ||
        (before && before.identity !== value.identity));
    const standsOut = Boolean(wasSilent) && this.#standsOut(window);
    const changed =
      bracketed && this.#uptime
        ? this.#reported(value, window, askedAt, this.#uptime)
        : this.#polled(value, window, askedAt, gap);
    if (before && this.open && runOf(this.open) === runOf(before)) this.#carryOn(before, this.open, window, standsOut);
    this.#noteFacts(value);
    // The first answer, and the first after failed probes, end a blind spot. That is reported, and is no floor.
    if (this.#asked && !(this.#failedSinceAnswer && gap > BRIEF_GAP))
      this.pace.note(received, {
        gap,
        roundTrip: received - sent,
        edgeError: bracketed ? received - askedAt : Math.max(window.hi - window.lo, received - askedAt),
        needsJoining: !value.edges && value.term === undefined,
      });
    this.#lookedAt = Math.max(askedAt, this.#hasAnswered ? this.#lookedAt : askedAt);
    this.#hasAnswered = this.#asked = true;
    this.#failedSinceAnswer = false;
    this.#position = value.position;
    return together(narrowed, changed);
  }

  /** The member gave no answer, so an open tenure may have gone on until now. */
  miss(now: Instant): Tenure[] {
    this.#failedSinceAnswer = true;
    return together(this.#uptime?.narrowEdges(now) ?? [], this.#reach(now));
  }

  /** The member is no longer watched, so the end of an open tenure will not be seen. */
  abandon(now: Instant): Tenure[] {
    if (this.open) this.open.unseenEnd = true;
    this.#hasAnswered = false;
    return this.#close(now);
  }

  #reach(now: Instant): Tenure[] {
    const { open } = this;
    if (!open) return [];
    open.end = { lo: open.end.lo, hi: Math.max(now, open.end.lo) };
    return [open];
  }

  /** Ends the open tenure, at some moment between its last yes and now. */
  #close(now: Instant): Tenure[] {
    const changed = this.#reach(now);
    for (const tenure of changed) tenure.open = false;
    return changed;
  }

  #polled(
    { leader, term, lineage, identity, edges }: Claim,
    window: Bracket,
    askedAt: Instant,
    gap: Duration,
  ): Tenure[] {
    if (!leader) return this.#close(window.hi);
    const { open, pace } = this;
    // An age from before the first reply has no bracket, so it proves nothing. It still bounds the start from below.
    const startAge = edges?.tenures.at(-1)?.startAge;
    const reportedStart = startAge === undefined ? undefined : window.hi - startAge;
    const goesOn = open !== undefined && (reportedStart === undefined || reportedStart <= open.start.hi + BRIEF_GAP);
    const same = goesOn && open.term === term && open.identity === identity && open.lineage === lineage;
    const end = { lo: askedAt, hi: window.hi };
    const onTime = gap <= pace.promptGap;
    const joins = same && (term !== undefined || (!edges && (onTime || pace.bridges(gap))));
    if (joins) {
      open.end = { lo: Math.max(open.end.lo, end.lo), hi: end.hi };
      if (term === undefined && !onTime) open.gap = Math.max(open.gap ?? 0, gap);
      if (open.gap === undefined || !onTime || pace.isLate) return [open];
    }
    const closed = this.#close(window.hi);
    const facts = { term, lineage, identity, run: goesOn ? runOf(open) : undefined, end };
    const since = same ? open.since : (reportedStart ?? window.hi);
    // Answers are on time again. A new piece starts at this yes, and needs no allowance for the old gaps.
    if (joins) return [...closed, this.#begin({ ...facts, since, start: { lo: askedAt, hi: window.hi } })];
    if (this.#hasAnswered) return [...closed, this.#begin({ ...facts, since, start: window })];
    const earliest = startAge === undefined ? window.lo : Math.min(window.lo, askedAt - startAge * (1 + FASTEST_SLEW));
    const unseenStart = startAge === undefined || undefined;
    return [...closed, this.#begin({ ...facts, since, start: { lo: earliest, hi: window.hi }, unseenStart })];
  }

  #reported(value: Claim, window: Bracket, askedAt: Instant, uptime: MemberUptime): Tenure[] {
    const changed: Tenure[] = [];
    for (const { start, end, term: ownTerm, isKnown } of uptime.news) {
      const term = ownTerm ?? (end === undefined ? value.term : undefined);
      const ended = end === undefined ? { lo: askedAt, hi: window.hi } : uptime.place(end, window);
      let tenure = isKnown && (term === undefined || term === this.open?.term) ? this.open : undefined;
      if (tenure) tenure.end = { lo: Math.max(ended.lo, tenure.end.lo), hi: ended.hi };
      else if (end !== undefined && isKnown) continue;
      else {
        const run = isKnown && this.open ? runOf(this.open) : undefined;
        changed.push(...this.#close(window.hi));
        // A new term within one reported tenure began at an unknown moment since the last reply.
        const began = isKnown ? window : uptime.place(start, window);
        tenure = this.#begin({ term, identity: value.identity, run, since: began.hi, start: began, end: ended });
        if (!isKnown) uptime.narrowLater(tenure, 'start', start);
      }
      if (end !== undefined) uptime.narrowLater(tenure, 'end', end);
      tenure.open = end === undefined;
      changed.push(tenure);
    }
    return value.leader ? changed : [...changed, ...this.#close(window.hi)];
  }

  #begin(tenure: Omit<Tenure, 'member' | 'serial' | 'open'>): Tenure {
    // From the uptime, so that a tracker that knows nothing of earlier tenures does not repeat their serials.
    const serial = Math.max((this.#newest?.serial ?? 0) + 1, Math.floor(tenure.start.hi * 1000));
    this.#newest = { member: this.#member, serial, ...tenure, run: tenure.run ?? serial, open: true };
    return this.#newest;
  }

  /** A member that is silent again and again is merely slow or hard to reach, and any takeover would fall in a silence. */
  #standsOut(silence: Bracket): boolean {
    const last = this.#lastSilence;
    this.#lastSilence = silence;
    return !last || silence.lo - last.hi > SILENCES_APART || radius(silence) > 3 * radius(last);
  }

  /** Keeps what is known of a run of yeses, whether this yes lengthened its piece or began another. */
  #carryOn(before: Tenure, open: Tenure, window: Bracket, wasSilent: boolean): void {
    const steady = window.hi - window.lo <= BRIEF_GAP && before.since === open.since;
    if (before !== open || !steady) open.steadySince = steady ? (before.steadySince ?? before.start.hi) : window.hi;
    open.silences = wasSilent ? [...(before.silences ?? []), window].slice(-SILENCES_KEPT) : before.silences;
    open.position = before.position;
  }

  #noteFacts({ position, timeline }: Claim): void {
    const { open } = this;
    if (!open) return;
    open.timeline = timeline;
    if (position !== undefined)
      open.position = { from: open.position?.from ?? this.#position ?? position, to: position };
  }
}

/** Each tenure once. Most answers narrow nothing, and this runs for every one. */
const together = (narrowed: Tenure[], changed: Tenure[]): Tenure[] =>
  narrowed.length === 0 && changed.length < 2 ? changed : [...new Set([...narrowed, ...changed])];

export const runOf = ({ run, since }: Tenure): number => run ?? since;
