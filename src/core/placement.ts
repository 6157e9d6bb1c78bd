import { type Bracket, hull, intersect, radius, widen } from './bracket.ts';
import { firstWhere } from './collections.ts';
import { type Duration, FASTEST_SLEW, type Instant } from './time.ts';

/** One reading of another clock. When that clock read `at`, ours minus that one lay in this bracket. */
export interface Anchor extends Bracket {
  at: Instant;
}

/** A time on our clock in which the offset moved faster than any slew, so one of the two clocks stood still. */
interface Jump extends Bracket {
  /** By how much the other clock outran ours. It is 0 if the other fell behind. */
  lostByUs: Duration;
}

/** How many readings on each side of a moment may place it. A few slow ones then cost nothing. */
export const EXCHANGES_CONSIDERED = 4;
/** The longest that a placement waits for other clocks to be read. */
export const LONGEST_WAIT: Duration = 9;
/** A reply that is later than usual by no more than this shows a busy host, and no freeze. */
const MERELY_SLOW: Duration = 0.1;
const CLOCKS_COMPARED = 8;
const JUMPS_KEPT = 64;
const ERRATIC = 3;
/** A shorter time between two readings is never unusual. */
const SHORT_GAP: Duration = 3;

/**
 * Our clock minus the other, at a moment between two readings. Either reading may be the one that holds, because a
 * freeze or a slew between them may have come before the moment or after it. `drift` is how fast the two clocks may
 * stray besides, which matters for a moment that is far from both readings.
 */
export function offsetBetween(before: Anchor, after: Anchor, at: Instant, drift: number): Bracket {
  const distance: Duration = Math.min(Math.abs(at - before.at), Math.abs(after.at - at));
  return widen(hull(before, after), drift * distance);
}

const mostSlew = (before: Anchor, after: Anchor): Duration => FASTEST_SLEW * (after.at - before.at);

const outranUs = (before: Anchor, after: Anchor) => before.lo - after.hi > mostSlew(before, after);

const fellBehind = (before: Anchor, after: Anchor) => after.lo - before.hi > mostSlew(before, after);

/** Whether one of the two clocks stood still between two readings. */
export const jumped = (before: Anchor, after: Anchor): boolean => outranUs(before, after) || fellBehind(before, after);

/** On our clock: from the first question to the second answer. */
const spanOf = (before: Anchor, after: Anchor): Bracket => ({ lo: before.at + before.lo, hi: after.at + after.hi });

const lostIn = (jumps: readonly Jump[]): Duration => jumps.reduce((sum, { lostByUs }) => sum + lostByUs, 0);

/** Another host's uptime in one boot, as ours has read it again and again. */
export class FollowedClock {
  /** Oldest first. The owner drops those that it no longer needs. */
  readonly anchors: Anchor[] = [];
  #jumps: Jump[] = [];
  #jumpsInARow = 0;
  #firstRead: Instant = Infinity;

  /** Returns the anchor, which is the known one if this reading was seen before. */
  add(anchor: Anchor): Anchor {
    const { anchors } = this;
    const next = firstWhere(anchors, ({ at }) => at >= anchor.at);
    if (anchors[next]?.at === anchor.at) return anchors[next];
    if (next === anchors.length) this.#noteJump(anchor);
    this.#firstRead = Math.min(this.#firstRead, anchor.at + anchor.lo);
    anchors.splice(next, 0, anchor);
    return anchor;
  }

  /** Whatever either clock did, a moment came after the reading before it was asked for, and before the next arrived. */
  order(at: Instant): Bracket {
    const next = firstWhere(this.anchors, (anchor) => anchor.at >= at);
    const [before, after] = [this.anchors[next - 1], this.anchors[next]];
    return { lo: before ? before.at + before.lo : -Infinity, hi: after ? after.at + after.hi : Infinity };
  }

  /**
   * Our clock minus this one, at a moment of this one. Undefined where only the order of the readings can be trusted.
   * If both clocks stood still between two readings, one freeze hides the other. `others` can show that ours did.
   */
  offsetAt(at: Instant, drift: number, others: IteratorObject<FollowedClock>, now: Instant): Bracket | undefined {
    const next = firstWhere(this.anchors, (anchor) => anchor.at >= at);
    const [before, after] = [this.anchors[next - 1], this.anchors[next]];
    if (!before || !after || outranUs(before, after)) return undefined;
    const [span, around] = [spanOf(before, after), this.#around(next)];
    const lately = spanOf(around[0] as Anchor, after);
    const compared = [...others.filter((other) => other.#wasReadIn(lately)).take(CLOCKS_COMPARED)];
    const tightest = this.#tightest(next, at, drift);
    const lost = Math.max(0, ...compared.map((other) => this.#hiddenLoss(span, other)));
    const offset =
      lost > 0
        ? offsetBetween({ ...before, lo: before.lo - lost }, { ...after, hi: after.hi + lost }, at, drift)
        : tightest;
    const hung = 2 * (radius(tightest) - Math.min(...around.map(radius)));
    const mayHaveFrozen = fellBehind(before, after) || hung > Math.max(MERELY_SLOW, mostSlew(before, after));
    // Two freezes of one length leave no trace but a late reading. The others get a few rounds in which to show ours.
    const isTooSoon =
      this.#isLate(next) && now - span.hi < LONGEST_WAIT && this.#readingsSince(span.hi) < EXCHANGES_CONSIDERED;
    if (!mayHaveFrozen && !isTooSoon) return offset;
    // Counting on from one of the two readings is safe only for as long as our clock is known to have run.
    const { until, since } = FollowedClock.#keptStep(compared, span);
    return { lo: Math.min(offset.lo, until - at), hi: Math.max(offset.hi, since - at) };
  }

  /** By how much this clock outran ours in a span of ours, which then lasted that much longer than ours shows. */
  gainIn(span: Bracket): Duration {
    const { anchors } = this;
    const before = anchors[Math.max(0, firstWhere(anchors, ({ at, lo }) => at + lo > span.lo) - 1)] as Anchor;
    const after = anchors.at(-Math.max(1, this.#readingsSince(span.hi))) as Anchor;
    return Math.max(before.lo > after.hi ? before.hi - after.lo : 0, lostIn(this.#jumpsIn(span)));
  }

  #around(next: number): Anchor[] {
    return this.anchors.slice(Math.max(0, next - EXCHANGES_CONSIDERED), next + EXCHANGES_CONSIDERED);
  }

  /** Whether `anchors[next]` came much later than those before it did, as when this host gave no answer. */
  #isLate(next: number): boolean {
    const times = this.anchors.slice(Math.max(0, next - EXCHANGES_CONSIDERED), next + 1).map(({ at }) => at);
    const gaps = times.slice(1).map((at, index) => at - (times[index] as Instant));
    return (gaps.pop() ?? 0) > Math.max(SHORT_GAP, 1.5 * Math.max(...gaps));
  }

  /** As `offsetBetween`, for a moment just before `anchors[next]`. A slow reading is passed over if it agrees with the result. */
  #tightest(next: number, at: Instant, drift: number): Bracket {
    const { anchors } = this;
    const between = (first: number, last: number) =>
      offsetBetween(anchors[first] as Anchor, anchors[last] as Anchor, at, drift);
    let best = between(next - 1, next);
    for (let first = Math.max(0, next - EXCHANGES_CONSIDERED); first < next; first++) {
      for (let last = next; last < Math.min(anchors.length, next + EXCHANGES_CONSIDERED); last++) {
        const offset = between(first, last);
        // If the outer two disagree, a clock stood still or slewed between them, and only the nearest readings tell when.
        const agrees =
          intersect(anchors[first] as Anchor, anchors[last] as Anchor) &&
          anchors.slice(first + 1, last).every((skipped) => intersect(skipped, offset));
        if (agrees && radius(offset) < radius(best)) best = offset;
      }
    }
    return best;
  }

  /** A reading that hung through a freeze agrees with those on both sides of it, so the last few are compared. */
  #noteJump(after: Anchor): void {
    const noted = this.#jumps.at(-1)?.hi ?? -Infinity;
    const before = this.anchors
      .slice(-EXCHANGES_CONSIDERED)
      .findLast((it) => it.at + it.hi >= noted && jumped(it, after));
    this.#jumpsInARow = before ? this.#jumpsInARow + 1 : 0;
    // A clock that jumps at every reading runs at a wrong rate, and says nothing of ours.
    if (this.#jumpsInARow === ERRATIC) this.#jumps = this.#jumps.slice(0, 1 - ERRATIC);
    if (!before || this.#jumpsInARow >= ERRATIC) return;
    const lostByUs = outranUs(before, after) ? before.hi - after.lo : 0;
    this.#jumps = [...this.#jumps.slice(1 - JUMPS_KEPT), { ...spanOf(before, after), lostByUs }];
  }

  #jumpsIn(span: Bracket): Jump[] {
    return this.#jumps.filter((jump) => intersect(jump, span));
  }

  #wasReadIn({ lo, hi }: Bracket): boolean {
    return this.#firstRead <= hi && this.#readingsSince(lo) > 0;
  }

  #readingsSince(ours: Instant): number {
    return this.anchors.length - firstWhere(this.anchors, ({ at, hi }) => at + hi >= ours);
  }

  /** For how long `other` shows that our clock stood still in this span, less what this one has shown just beside it. */
  #hiddenLoss(span: Bracket, other: FollowedClock): Duration {
    return other
      .#jumpsIn(span)
      .reduce((sum, jump) => sum + Math.max(0, jump.lostByUs - lostIn(this.#jumpsIn(jump))), 0);
  }

  /**
   * Another clock kept step with ours from the start of the span `until`, and from `since` to its end. With none to ask,
   * ours is taken to have run throughout.
   */
  static #keptStep(others: readonly FollowedClock[], span: Bracket): { until: Instant; since: Instant } {
    if (others.every((other) => other.#firstRead > span.lo)) return { until: span.hi, since: span.lo };
    let [until, since] = [span.lo, span.hi];
    for (const other of others) {
      const jumps = other.#jumpsIn(span);
      // The last reading may have hung through a freeze, which only the next would show.
      const { at = -Infinity, hi = 0 } = other.anchors.at(-2) ?? {};
      if (other.#firstRead <= span.lo) until = Math.max(until, Math.min(at + hi, jumps[0]?.lo ?? Infinity));
      if (at + hi >= span.hi) since = Math.min(since, jumps.at(-1)?.hi ?? other.#firstRead);
    }
    return { until, since };
  }
}
