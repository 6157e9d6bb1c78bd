import { type Bracket, hull, intersect, middle, radius, widen } from '../core/bracket.ts';
import { firstWhere } from '../core/collections.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { Reference, Time } from './model.ts';

/** At this uptime, the reference's time minus the uptime lay in this bracket. */
export interface Anchor extends Bracket {
  at: Instant;
  /** The wider bracket that a proof must allow for, if a later anchor belies this one. */
  widened?: Bracket;
}

/** The most trusted first: the first two need nothing of the host but its uptime. */
export const REFERENCES: readonly Reference[] = ['prometheus', 'live', 'ntp'];

/** How fast an uptime may drift from a reference: NTP's limit on a frequency correction. */
const DRIFT = 500e-6;
/** How old the measurement behind an offset can be: chronyd's and ntpd's longest usual poll. */
const LONGEST_POLL: Duration = 1024;

/** One host's uptime in one boot, and what is known of where it lies on each reference. */
export class TimeBase {
  readonly anchors = new Map<Reference, Anchor[]>();
  /** Freezes and fast slews, which move an uptime against every reference. */
  readonly slips: { type: string; at: Instant; since?: Instant; size?: Duration }[] = [];
  /** The wall clock minus the uptime, when last seen. A step is usually a correction, so the last is the best. */
  #wall = { at: -Infinity, base: 0 };
  #drawnBy?: { reference: Reference; shift: Duration };

  get basis(): Reference | 'wall' {
    return this.#drawnBy?.reference ?? 'wall';
  }

  anchor(reference: Reference, anchor: Anchor): void {
    this.anchors.getOrInsertComputed(reference, () => []).push(anchor);
  }

  seeWall(at: Instant, wall: number): void {
    if (at >= this.#wall.at) this.#wall = { at, base: wall - at };
  }

  byWall(at: Instant): Time {
    return at + this.#wall.base;
  }

  /**
   * Where an instant can lie on a reference. The anchors on both sides count, because a freeze or a slew between them
   * may have come before the instant or after it.
   */
  place(reference: Reference, at: Instant): Bracket {
    const [before, after] = this.#around(reference, at);
    let slack = DRIFT * Math.min(Math.abs(at - before.at), Math.abs(after.at - at));
    if (before === after) {
      const [from, to] = at < before.at ? [at, before.at] : [before.at, Infinity];
      for (const slip of this.slips)
        if (slip.at >= from && (slip.since ?? slip.at) <= to) slack += Math.abs(slip.size ?? 0);
    }
    const { lo, hi } = widen(hull(before.widened ?? before, after.widened ?? after), slack);
    return { lo: at + lo, hi: at + hi };
  }

  /** Where to draw an instant. It proves nothing. */
  time(at: Instant): Time {
    if (!this.#drawnBy) return this.byWall(at);
    const [before, after] = this.#around(this.#drawnBy.reference, at);
    const share = before === after ? 0 : (at - before.at) / (after.at - before.at);
    return at + middle(before) + share * (middle(after) - middle(before)) + this.#drawnBy.shift;
  }

  /** How far `time` can be out. */
  error(at: Instant): Duration | undefined {
    return this.#drawnBy && radius(this.place(this.#drawnBy.reference, at));
  }

  /**
   * Picks the reference that each base is drawn by. References differ by their owners' clock errors, so each is shifted onto
   * the first through a base that has both.
   */
  static settle(bases: readonly TimeBase[]): void {
    for (const base of bases) for (const anchors of base.anchors.values()) anchors.sort((a, b) => a.at - b.at);
    for (const base of bases) base.#widenStaleOffsets();
    const having = (reference: Reference) => bases.filter((base) => base.anchors.has(reference));
    // A live reading says little of an hour ago, but one daemon alone is best drawn on its unbent uptime.
    const order = having('live').length > 1 ? (['prometheus', 'ntp', 'live'] as const) : REFERENCES;
    for (const reference of order) {
      const bridge = having(reference).find((base) => base.#drawnBy);
      const last = bridge?.anchors.get(reference)?.at(-1);
      const shift = bridge && last ? bridge.time(last.at) - (last.at + middle(last)) : 0;
      for (const base of having(reference)) base.#drawnBy ??= { reference, shift };
    }
  }

  /**
   * An offset is carried on from the last measurement, so it stays wrong from a freeze until the next. Where offsets
   * leap and no slew explains it, those before the leap may have been out by as much.
   */
  #widenStaleOffsets(): void {
    const anchors = this.anchors.get('ntp') ?? [];
    for (let index = anchors.length - 1; index > 0; index--) {
      const [last, next] = [anchors[index - 1] as Anchor, anchors[index] as Anchor];
      if (intersect(widen(last, DRIFT * (next.at - last.at)), next)) continue;
      const begun = this.slips.filter(({ at, since = at }) => since <= next.at && at >= last.at - LONGEST_POLL);
      if (begun.some(({ type, at }) => type === 'slew' && at >= last.at)) continue;
      const from = begun.findLast(({ type }) => type === 'freeze')?.since ?? last.at - LONGEST_POLL;
      const firstStale = firstWhere(anchors, ({ at }) => at >= from);
      for (const stale of anchors.slice(firstStale, index))
        stale.widened = hull(stale.widened ?? stale, next.widened ?? next);
    }
  }

  /** The same anchor twice where there is none on one side. */
  #around(reference: Reference, at: Instant): [Anchor, Anchor] {
    const anchors = this.anchors.get(reference) ?? [];
    const next = firstWhere(anchors, (anchor) => anchor.at > at);
    return [anchors[Math.max(0, next - 1)] as Anchor, anchors[Math.min(anchors.length - 1, next)] as Anchor];
  }
}
