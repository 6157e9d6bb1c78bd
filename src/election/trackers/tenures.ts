import { FASTEST_SLEW } from '../../clock/trackers/remote.ts';
import { type Bracket, intersect, radius, shift } from '../../core/bracket.ts';
import { type Anchor, EXCHANGES_CONSIDERED, tightestOffset, wasFrozenBetween } from '../../core/placement.ts';
import type { Duration, Instant, Timed } from '../../core/time.ts';
import type { Claim, ReportedEdges, Tenure } from '../model.ts';
import { Pace, type PaceRules } from './pace.ts';
import { ReplyAge } from './reply-age.ts';

/** The member's clock at one reply. */
interface MemberClock extends Anchor {
  /** The start of its newest tenure, on its clock. */
  newestStart?: Duration;
}

/** Ages may be rounded to a millisecond, so one edge can seem to move by this much between replies. */
const ROUNDING: Duration = 0.002;
/** How far two clocks may stray from a steady course between two replies. */
const WANDER = 100e-6;
/** A smaller gain in the edges of a tenure is not worth another record. */
const WORTH_RECORDING: Duration = 0.001;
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
  #anchor?: MemberClock & { identity?: string };
  /** The last few readings of one unbroken clock, oldest first. */
  #readings: Anchor[] = [];
  /** The newest tenure's edges on the member's clock, while later replies may still place them better. */
  #edges?: { tenure: Tenure; start?: Duration; end?: Duration };
  readonly #replyAge = new ReplyAge();
  readonly #member: string;
  readonly #rules: PaceRules;

  /** `newest` is where an earlier daemon left off. */
  constructor(member: string, rules: PaceRules, watchedSince: Instant, newest?: Tenure) {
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

  get reportsEdges(): boolean {
    return this.#anchor !== undefined;
  }

  /** Whether the two report one clock and one tenure on it, as only one process under two names does. */
  reportsTheSameAs(other: TenureTracker): boolean {
    const [a, b] = [this.#anchor, other.#anchor];
    if (a?.newestStart === undefined || b?.newestStart === undefined) return false;
    return Math.abs(a.newestStart - b.newestStart) <= ROUNDING && intersect(a, b) !== undefined;
  }

  /** Returns the tenures that began, grew or ended. They are changed in place. */
  observe(answer: Timed<Claim>): Tenure[] {
    const { sent, received, value } = answer;
    const window = { lo: this.#lookedAt, hi: received };
    const lag = this.#rules.claimLag + this.#replyAge.of(answer, this.#rules.interval);
    const askedAt = sent - lag;
    const [before, previous] = [this.open, this.#anchor];
    const read = value.edges && anchorOf(value.edges, askedAt + (value.queuedFor ?? 0), received);
    const bracketed = previous && read && previous.identity === value.identity && previous.at <= read.at;
    const anchor = bracketed ? { ...read, lo: narrowedFromBelow(read, previous) } : read;
    if (anchor) this.#readings = bracketed ? [...this.#readings.slice(1 - 2 * EXCHANGES_CONSIDERED), anchor] : [anchor];
    if (!bracketed || this.#edges?.tenure !== this.#newest) this.#edges = undefined;
    const sharpened = this.#sharpen();
    const gap = Math.max(0, window.hi - window.lo - lag);
    // A gap in which we asked nothing is our own stall, and says nothing of the member.
    const wasSilent =
      gap >= SHORTEST_SILENCE &&
      (this.#failedSinceAnswer ||
        received - sent >= SHORTEST_SILENCE ||
        (before && before.identity !== value.identity));
    const standsOut = Boolean(wasSilent) && this.#standsOut(window);
    const changed =
      bracketed && anchor
        ? this.#reported(value, window, askedAt, previous, anchor)
        : this.#polled(value, window, askedAt, gap);
    if (before && this.open && runOf(this.open) === runOf(before)) this.#carryOn(before, this.open, window, standsOut);
    this.#noteFacts(value);
    // The first answer, and the first after failed probes, end a blind spot. That is reported, and is no floor.
    if (this.#asked && !(this.#failedSinceAnswer && gap > BRIEF_GAP))
      this.pace.note(received, {
        gap,
        roundTrip: received - sent,
        edgeError: bracketed ? received - askedAt : Math.max(window.hi - window.lo, received - askedAt),
        needsJoining: !anchor && value.term === undefined,
      });
    this.#anchor = anchor && { ...anchor, identity: value.identity };
    this.#lookedAt = Math.max(askedAt, this.#hasAnswered ? this.#lookedAt : askedAt);
    this.#hasAnswered = this.#asked = true;
    this.#failedSinceAnswer = false;
    this.#position = value.position;
    return sharpened && !changed.includes(sharpened) ? [sharpened, ...changed] : changed;
  }

  /** The member gave no answer, so an open tenure may have gone on until now. */
  miss(now: Instant): Tenure[] {
    this.#failedSinceAnswer = true;
    return this.#reach(now);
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

  #reported(value: Claim, window: Bracket, askedAt: Instant, previous: MemberClock, anchor: MemberClock): Tenure[] {
    const within = (instant: Instant) => Math.min(Math.max(instant, window.lo), window.hi);
    const place = (age: Duration): Bracket => {
      if (wasFrozenBetween(previous, anchor, FASTEST_SLEW)) return { ...window };
      const moment = anchor.at - age;
      const { lo, hi } = shift(tightestOffset(this.#readings, this.#readings.length - 1, moment, WANDER), moment);
      // A slow earlier reply does not make the edge any later than this one allows, unless it shows a brief freeze of ours.
      const latest = previous.lo > anchor.hi ? hi : Math.min(hi, moment + anchor.hi + FASTEST_SLEW * age);
      return { lo: within(lo), hi: within(latest) };
    };
    const changed: Tenure[] = [];
    let known = previous.newestStart;
    for (const { startAge, endAge, term: ownTerm } of value.edges?.tenures ?? []) {
      const term = ownTerm ?? (endAge === undefined ? value.term : undefined);
      const end = endAge === undefined ? { lo: askedAt, hi: window.hi } : place(endAge);
      const isKnown = known !== undefined && Math.abs(anchor.at - startAge - known) <= ROUNDING;
      if (isKnown) known = undefined;
      let tenure = isKnown && (term === undefined || term === this.open?.term) ? this.open : undefined;
      if (tenure) tenure.end = { lo: Math.max(end.lo, tenure.end.lo), hi: end.hi };
      else if (endAge !== undefined && (isKnown || anchor.at - endAge <= previous.at)) continue;
      else {
        const run = isKnown && this.open ? runOf(this.open) : undefined;
        changed.push(...this.#close(window.hi));
        // A new term within one reported tenure began at an unknown moment since the last reply.
        const start = isKnown ? window : place(startAge);
        tenure = this.#begin({ term, identity: value.identity, run, since: start.hi, start, end });
        this.#edges = { tenure, start: isKnown ? undefined : anchor.at - startAge };
      }
      if (endAge !== undefined)
        this.#edges = { ...(this.#edges?.tenure === tenure && this.#edges), tenure, end: anchor.at - endAge };
      tenure.open = endAge === undefined;
      changed.push(tenure);
    }
    return value.leader ? changed : [...changed, ...this.#close(window.hi)];
  }

  /** The reply that told of an edge may have been slow. Returns the newest tenure if a quicker one has narrowed its edges. */
  #sharpen(): Tenure | undefined {
    if (!this.#edges) return undefined;
    const { tenure, start, end } = this.#edges;
    const [began, ended] = [start, end].map((moment = -Infinity) => {
      const next = this.#readings.findIndex(({ at }) => at >= moment);
      const [before, after] = [this.#readings[next - 1], this.#readings[next]];
      if (!before || !after || wasFrozenBetween(before, after, FASTEST_SLEW)) return undefined;
      return shift(tightestOffset(this.#readings, next, moment, WANDER), moment);
    });
    if (!began && !ended) this.#edges = undefined;
    const hi = Math.max(tenure.start.lo, Math.min(tenure.start.hi, began?.hi ?? Infinity));
    const lo = Math.min(tenure.end.hi, Math.max(tenure.end.lo, ended?.lo ?? -Infinity));
    if (tenure.start.hi - hi + lo - tenure.end.lo < WORTH_RECORDING) return undefined;
    tenure.start = { lo: tenure.start.lo, hi };
    tenure.end = { lo, hi: tenure.end.hi };
    return tenure;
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

export const runOf = ({ run, since }: Tenure): number => run ?? since;

/**
 * A reply that hung while the member was paused says little of its clock. But a freeze only raises the offset and a slew
 * lowers it only so fast, so the reply before still bounds it from below.
 */
function narrowedFromBelow(anchor: MemberClock, previous: MemberClock): number {
  const floor = previous.lo - FASTEST_SLEW * (anchor.at - previous.at);
  return floor > anchor.lo && floor <= anchor.hi ? floor : anchor.lo;
}

function anchorOf({ uptime, tenures }: ReportedEdges, askedAt: Instant, received: Instant): MemberClock {
  const newest = tenures.at(-1);
  // Two uptimes and an age go into an edge. Rounded, each is out by up to half a millisecond, which could fake an overlap.
  const grain = Math.abs(uptime * 1000 - Math.round(uptime * 1000)) < 1e-4 ? 0.0015 : 0;
  return {
    at: uptime,
    lo: askedAt - uptime - grain,
    hi: received - uptime + grain,
    newestStart: newest && uptime - newest.startAge,
  };
}
