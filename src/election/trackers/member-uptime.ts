import { type Bracket, intersect, shift } from '../../core/bracket.ts';
import { type Anchor, EXCHANGES_CONSIDERED, FollowedClock } from '../../core/placement.ts';
import { type Duration, FASTEST_SLEW, type Instant } from '../../core/time.ts';
import type { Claim, ReportedEdges, Tenure } from '../model.ts';

/** Gives the clocks of the election's other members. */
export type OtherClocks = () => IteratorObject<FollowedClock>;

/** A tenure as the member tells it, on its own clock. */
interface OwnTenure {
  start: Instant;
  end?: Instant;
  term?: number;
  /** It was the newest in the reply before. */
  isKnown: boolean;
}

/** Ages may be rounded to a millisecond, so one edge can seem to move by this much between replies. */
const ROUNDING: Duration = 0.002;
/** How far two clocks may stray from a steady course between two replies. */
const WANDER = 100e-6;
/** A smaller gain in an edge is not worth another record. */
const WORTH_RECORDING: Duration = 0.001;

/** The clock of a member that reports its own edges, for as long as it runs unbroken. It places those edges on ours. */
export class MemberUptime {
  readonly clock = new FollowedClock();
  /** The tenures of the last reply, less the old ones that had ended by the reply before. */
  news: OwnTenure[] = [];
  #newestStart?: Instant;
  /** The edges that later replies may still place better. */
  #recent: { tenure: Tenure; edge: 'start' | 'end'; moment: Instant }[] = [];
  readonly #identity?: string;
  readonly #otherClocks: OtherClocks;

  constructor(identity: string | undefined, otherClocks: OtherClocks) {
    this.#identity = identity;
    this.#otherClocks = otherClocks;
  }

  get #last(): Anchor | undefined {
    return this.clock.anchors.at(-1);
  }

  /** False if the member was restarted or replaced. */
  goesOnIn({ edges, identity }: Claim): boolean {
    return edges !== undefined && identity === this.#identity && edges.uptime >= (this.#last?.at ?? 0);
  }

  isSameAs(other: MemberUptime): boolean {
    const [a, b] = [this.#newestStart, other.#newestStart];
    if (a === undefined || b === undefined || !this.#last || !other.#last) return false;
    return Math.abs(a - b) <= ROUNDING && intersect(this.#last, other.#last) !== undefined;
  }

  read({ uptime, tenures }: ReportedEdges, askedAt: Instant, received: Instant): void {
    const previous = this.#last;
    // Two uptimes and an age go into an edge. Rounded, each is out by up to half a millisecond, which could fake an overlap.
    const grain = Math.abs(uptime * 1000 - Math.round(uptime * 1000)) < 1e-4 ? 0.0015 : 0;
    const anchor = { at: uptime, lo: askedAt - uptime - grain, hi: received - uptime + grain };
    this.clock.add(previous ? narrowedFromBelow(anchor, previous) : anchor);
    this.clock.anchors.splice(0, this.clock.anchors.length - 2 * EXCHANGES_CONSIDERED);

    const known = tenures.findIndex(
      ({ startAge }) => Math.abs(uptime - startAge - (this.#newestStart ?? Infinity)) <= ROUNDING,
    );
    const told = tenures.map(({ startAge, endAge, term }, index) => ({
      start: uptime - startAge,
      end: endAge === undefined ? undefined : uptime - endAge,
      term,
      isKnown: index === known,
    }));
    this.news = told.filter(({ end = Infinity, isKnown }) => isKnown || end > (previous?.at ?? -Infinity));
    this.#newestStart = told.at(-1)?.start;
  }

  /** Where on our clock a moment lies that is known to be within `bounds`. */
  place(moment: Instant, bounds: Bracket, now = bounds.hi): Bracket {
    const offset = this.clock.offsetAt(moment, WANDER, this.#otherClocks(), now);
    if (!offset) return { ...bounds };
    const { lo, hi } = shift(offset, moment);
    const within = (instant: Instant) => Math.min(Math.max(instant, bounds.lo), bounds.hi);
    return { lo: within(lo), hi: within(hi) };
  }

  /** The reply that told of this edge may have been slow, or the other members may be yet to show that our clock ran. */
  narrowLater(tenure: Tenure, edge: 'start' | 'end', moment: Instant): void {
    this.#recent.push({ tenure, edge, moment });
  }

  /** Returns the tenures whose edges are now placed better. They are changed in place. */
  narrowEdges(now: Instant): Tenure[] {
    this.#recent = this.#recent.filter(({ moment }) => moment > (this.clock.anchors[0]?.at ?? Infinity));
    return this.#recent.flatMap(({ tenure, edge, moment }) => {
      const [known, placed] = [tenure[edge], this.place(moment, tenure[edge], now)];
      if (known.hi - placed.hi + placed.lo - known.lo < WORTH_RECORDING) return [];
      tenure[edge] = placed;
      return [tenure];
    });
  }
}

/**
 * A reply that hung while the member was paused says little of its clock. But a freeze only raises the offset and a slew
 * lowers it only so fast, so the reply before still bounds it from below.
 */
function narrowedFromBelow(anchor: Anchor, previous: Anchor): Anchor {
  const floor = previous.lo - FASTEST_SLEW * (anchor.at - previous.at);
  return floor > anchor.lo && floor <= anchor.hi ? { ...anchor, lo: floor } : anchor;
}
