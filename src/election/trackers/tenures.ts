import { FASTEST_SLEW } from '../../clock/trackers/remote.ts';
import { type Bracket, hull, shift, widen } from '../../core/bracket.ts';
import type { Duration, Instant, Timed } from '../../core/time.ts';
import type { Claim, ReportedEdges, Tenure } from '../model.ts';

export interface TenureRules {
  interval: Duration;
  /** The assumption: nobody loses and regains the lead within this. By default two rounds of asking. */
  maxGap?: Duration;
  claimLag: Duration;
}

type Said = Pick<Claim, 'leader' | 'term' | 'lineage' | 'identity' | 'edges'>;

/** The member's clock at one reply. `base` is our uptime minus that clock. */
interface MemberClock {
  uptime: Duration;
  base: Bracket;
  /** The start of its newest tenure, on its clock. */
  newestStart?: Duration;
}

/** Ages may be rounded to a millisecond, so one edge can seem to move by this much between replies. */
const ROUNDING: Duration = 0.002;
/** How far two clocks may stray from a steady course between two replies. */
const WANDER = 100e-6;
const BRIEF_GAP: Duration = 10;
const ROUND_TRIPS_KEPT = 3;

/** Turns one member's answers into tenures. */
export class TenureTracker {
  #newest?: Tenure;
  /** The earliest moment that the last answer can speak of. */
  #lookedAt: Instant;
  #anchor?: MemberClock & { identity?: string };
  readonly #roundTrips: Duration[] = [];
  readonly #member: string;
  readonly #rules: TenureRules;

  /** `newest` is where an earlier daemon left off. */
  constructor(member: string, rules: TenureRules, watchedSince: Instant, newest?: Tenure) {
    this.#member = member;
    this.#rules = rules;
    this.#newest = newest;
    this.#lookedAt = newest?.open ? newest.end.lo : watchedSince;
  }

  get open(): Tenure | undefined {
    return this.#newest?.open ? this.#newest : undefined;
  }

  /** How much of a tenure can go unproven at one edge. */
  get edgeError(): Duration {
    return (this.#anchor ? 0 : this.#rules.interval) + this.#roundTrip + this.#rules.claimLag;
  }

  /** The usual one: the least of the last few, since a stall only ever lengthens it. */
  get #roundTrip(): Duration {
    return this.#roundTrips.length === 0 ? 0 : Math.min(...this.#roundTrips);
  }

  /** Returns the tenures that began, grew or ended. They are changed in place. */
  observe({ sent, received, value }: Timed<Said>): Tenure[] {
    const window = { lo: this.#lookedAt, hi: received };
    const askedAt = sent - this.#rules.claimLag;
    const previous = this.#anchor;
    const anchor = value.edges && anchorOf(value.edges, askedAt, received);
    const bracketed = previous && anchor && previous.identity === value.identity && previous.uptime <= anchor.uptime;
    if (bracketed) anchor.base = narrowed(anchor, previous);
    const changed = bracketed
      ? this.#reported(value, window, askedAt, previous, anchor)
      : this.#polled(value, window, askedAt);
    this.#anchor = anchor && { ...anchor, identity: value.identity };
    this.#lookedAt = askedAt;
    if (this.#roundTrips.push(received - sent) > ROUND_TRIPS_KEPT) this.#roundTrips.shift();
    return changed;
  }

  /** The member gave no answer, so an open tenure may have gone on until now. */
  miss(now: Instant): Tenure[] {
    const { open } = this;
    if (!open) return [];
    open.end = { lo: open.end.lo, hi: now };
    return [open];
  }

  /** Ends the open tenure, at some moment between its last yes and now. */
  close(now: Instant): Tenure[] {
    const changed = this.miss(now);
    for (const tenure of changed) tenure.open = false;
    return changed;
  }

  #polled({ leader, term, lineage, identity, edges }: Said, window: Bracket, askedAt: Instant): Tenure[] {
    if (!leader) return this.close(window.hi);
    const { open } = this;
    const same = open !== undefined && open.term === term && open.identity === identity && open.lineage === lineage;
    // Without the round trips, a member that is always slow would never have two answers joined.
    const maxGap = this.#rules.maxGap ?? 2 * (this.#rules.interval + this.#roundTrip);
    const unbroken = term !== undefined || (!edges && window.hi - window.lo - this.#rules.claimLag <= maxGap);
    const end = { lo: askedAt, hi: window.hi };
    if (same && unbroken) {
      open.end = end;
      return [open];
    }
    // An age from before the first reply has no bracket. It proves nothing, and only tells who claimed first.
    const reportedStart = edges && window.hi - (edges.tenures.at(-1)?.startAge ?? 0);
    const since = reportedStart ?? (same ? open.since : window.hi);
    const steadySince = same && window.hi - window.lo <= BRIEF_GAP ? (open.steadySince ?? open.start.hi) : undefined;
    const closed = this.close(window.hi);
    return [...closed, this.#begin({ term, lineage, identity, since, steadySince, start: window, end })];
  }

  #reported(value: Said, window: Bracket, askedAt: Instant, previous: MemberClock, anchor: MemberClock): Tenure[] {
    // Either reply's base may hold at an edge between them: the member's clock may have frozen or slewed.
    const base = hull(previous.base, anchor.base);
    const within = (instant: Instant) => Math.min(Math.max(instant, window.lo), window.hi);
    const place = (age: Duration): Bracket => {
      const moment = anchor.uptime - age;
      const { lo, hi } = widen(shift(base, moment), WANDER * Math.min(age, Math.abs(moment - previous.uptime)));
      // A slow earlier reply does not make the edge any later than this one allows.
      return { lo: within(lo), hi: within(Math.min(hi, moment + anchor.base.hi + FASTEST_SLEW * age)) };
    };
    const changed: Tenure[] = [];
    let known = previous.newestStart;
    for (const { startAge, endAge, term: ownTerm } of value.edges?.tenures ?? []) {
      const term = ownTerm ?? (endAge === undefined ? value.term : undefined);
      const end = endAge === undefined ? { lo: askedAt, hi: window.hi } : place(endAge);
      const isKnown = known !== undefined && Math.abs(anchor.uptime - startAge - known) <= ROUNDING;
      if (isKnown) known = undefined;
      let tenure = isKnown && (term === undefined || term === this.open?.term) ? this.open : undefined;
      if (tenure) tenure.end = { lo: Math.max(end.lo, tenure.end.lo), hi: end.hi };
      else if (endAge !== undefined && (isKnown || anchor.uptime - endAge <= previous.uptime)) continue;
      else {
        changed.push(...this.close(window.hi));
        // A new term within one reported tenure began at an unknown moment since the last reply.
        const start = isKnown ? window : place(startAge);
        tenure = this.#begin({ term, identity: value.identity, since: start.hi, start, end });
      }
      tenure.open = endAge === undefined;
      changed.push(tenure);
    }
    return value.leader ? changed : [...changed, ...this.close(window.hi)];
  }

  #begin(tenure: Omit<Tenure, 'member' | 'serial' | 'open'>): Tenure {
    // From the uptime, so that a tracker that knows nothing of earlier tenures does not repeat their serials.
    const serial = Math.max((this.#newest?.serial ?? 0) + 1, Math.floor(tenure.start.hi * 1000));
    this.#newest = { member: this.#member, serial, ...tenure, open: true };
    return this.#newest;
  }
}

/**
 * A reply that hung while the member was paused says little of its clock. But a freeze only raises the base and a slew
 * lowers it only so fast, so the reply before still bounds it from below.
 */
function narrowed({ base, uptime }: MemberClock, previous: MemberClock): Bracket {
  const floor = previous.base.lo - FASTEST_SLEW * (uptime - previous.uptime);
  return floor > base.lo && floor <= base.hi ? { lo: floor, hi: base.hi } : base;
}

function anchorOf({ uptime, tenures }: ReportedEdges, askedAt: Instant, received: Instant): MemberClock {
  const newest = tenures.at(-1);
  return {
    uptime,
    base: { lo: askedAt - uptime, hi: received - uptime },
    newestStart: newest && uptime - newest.startAge,
  };
}
