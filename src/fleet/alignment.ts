import { type Bracket, hull, intersect, middle, radius, shift, widen } from '../core/bracket.ts';
import { firstWhere } from '../core/collections.ts';
import { EXCHANGES_CONSIDERED, FollowedClock, offsetBetween, type Anchor as Reading } from '../core/placement.ts';
import { type Duration, FASTEST_SLEW, type Instant } from '../core/time.ts';
import type { Basis, Reference, Time } from './model.ts';

/** At this uptime, the reference's time minus the uptime lay in this bracket. */
export interface Anchor extends Reading {
  /** The wider bracket that a proof must allow for, if a later anchor belies this one. */
  widened?: Bracket;
}

/** The most trusted first: the first two need nothing of the host but its uptime. */
export const REFERENCES: readonly Reference[] = ['prometheus', 'live', 'ntp'];

/** How fast an uptime may drift from a reference: NTP's limit on a frequency correction. */
const DRIFT = 500e-6;
/** How old the measurement behind an offset can be: chronyd's and ntpd's longest usual poll. */
const LONGEST_POLL: Duration = 1024;

/** A smaller change of the wall clock against the uptime is not remembered. */
const WALL_GRAIN: Duration = 0.005;
const SHORTEST_FREEZE: Duration = 0.5;
const WALLS_KEPT = 64;
const SLIPS_KEPT = 16;

/** Where an instant lies on another axis. */
export interface Placement extends Bracket {
  /** Where it was not read on both sides: the wider bracket that a proof must use. The other is then an estimate. */
  sure?: Bracket;
}

/** One host's uptime in one boot, and what is known of where it lies on each reference. */
export class TimeBase {
  readonly anchors = new Map<Reference, Anchor[]>();
  /** Freezes and fast slews, which move an uptime against every reference. */
  readonly slips: { type: string; at: Instant; since?: Instant; size?: Duration }[] = [];
  /** For each boot of a hub that followed this host: this uptime as that hub read it. */
  readonly exchanges = new Map<TimeBase, FollowedClock>();
  /** The wall clock minus the uptime, each time that it had changed. */
  readonly #walls: { at: Instant; base: number }[] = [];
  #wallSeenAt = -Infinity;
  /** True time minus the wall clock, for a daemon that draws by its own clock alone. */
  correction: Duration = 0;
  readonly epoch: string;
  #drawnBy?: { reference: Reference; shift: Duration };
  /** For a hub: its next boot, and that one's uptime minus this one's. */
  #nextBoot?: { base: TimeBase; shift: Duration };

  constructor(epoch: string) {
    this.epoch = epoch;
  }

  get basis(): Exclude<Basis, 'uptime'> {
    return this.exchanges.size > 0 ? 'hub' : (this.#drawnBy?.reference ?? 'wall');
  }

  /** Draws this boot of a hub by its next, so that a wall clock that came back wrong does not tear the timeline. */
  precedes(base: TimeBase, shift: Duration): void {
    if (!base.#nextBoot) this.#nextBoot ??= { base, shift };
  }

  /** Returns the anchor, which is the known one if this exchange was seen before. */
  exchange(hub: TimeBase, anchor: Anchor): Anchor {
    return this.exchanges.getOrInsertComputed(hub, () => new FollowedClock()).add(anchor);
  }

  /** For how long this host's clock stood still just before an exchange, as a frozen VM's does. No slew would explain it. */
  freezeBefore(hub: TimeBase, anchor: Anchor): { since: Instant; size: Duration } | undefined {
    const anchors = this.exchanges.get(hub)?.anchors ?? [];
    const before = anchors[anchors.lastIndexOf(anchor) - 1];
    if (!before || anchor.lo - before.hi <= SHORTEST_FREEZE + 2 * FASTEST_SLEW * (anchor.at - before.at))
      return undefined;
    return { since: before.at, size: middle(anchor) - middle(before) };
  }

  /** The length of the freezes that may lie in a span of this uptime. */
  frozenIn({ lo, hi }: Bracket): Duration {
    const freezes = this.slips.filter(({ type, at, since = at }) => type === 'freeze' && since <= hi && at >= lo);
    return freezes.reduce((sum, { size = 0 }) => sum + Math.abs(size), 0);
  }

  /** Up to this instant, later exchanges can place nothing better. */
  settledBy(last: Instant): Instant {
    const clock = [...this.exchanges.values()].at(-1);
    return Math.min(last, (clock?.anchors.at(-EXCHANGES_CONSIDERED) ?? clock?.anchors[0])?.at ?? last);
  }

  anchor(reference: Reference, anchor: Anchor): void {
    this.anchors.getOrInsertComputed(reference, () => []).push(anchor);
  }

  seeWall(at: Instant, wall: number): void {
    if (at < this.#wallSeenAt) return;
    this.#wallSeenAt = at;
    const last = this.#walls.at(-1);
    if (!last || Math.abs(wall - at - last.base) > WALL_GRAIN) this.#walls.push({ at, base: wall - at });
  }

  /** By the wall clock as it was last seen. A step is usually a correction, so the last is the best. */
  byWall(at: Instant): Time {
    return at + (this.#walls.at(-1)?.base ?? 0) + this.correction;
  }

  /** What the wall clock read at that instant. */
  wallAt(at: Instant): number | undefined {
    const seen = this.#walls[Math.max(0, firstWhere(this.#walls, (wall) => wall.at > at) - 1)];
    return seen && at + seen.base;
  }

  /** By the wall clock alone: it may have been right before any of its steps, or after. */
  placeByWall(at: Instant): Placement {
    const bases = this.#walls.map(({ base }) => base);
    const lo = bases.reduce((least, base) => Math.min(least, base), Infinity);
    const hi = bases.reduce((most, base) => Math.max(most, base), -Infinity);
    return { lo: at + lo, hi: at + hi, sure: { lo: this.byWall(at), hi: this.byWall(at) } };
  }

  /** Where an instant lies on a hub's uptime. `others` are hosts whose clocks can show that the hub's stood still. */
  placeOnHub(hub: TimeBase, at: Instant, others: readonly TimeBase[] = []): Placement {
    if (hub === this) return { lo: at, hi: at };
    const clock = this.exchanges.get(hub) as FollowedClock;
    const order = clock.order(at);
    if (!Number.isFinite(radius(order))) {
      const only = clock.anchors.at(order.lo === -Infinity ? 0 : -1) as Anchor;
      return { ...shift(offsetBetween(only, only, at, DRIFT), at), sure: order };
    }
    // An agent on the hub's own host, or on this one, has no clock of its own.
    const independent = others
      .values()
      .filter(({ epoch }) => epoch !== hub.epoch && epoch !== this.epoch)
      .map(({ exchanges }) => exchanges.get(hub))
      .filter((other) => other !== undefined);
    const offset = clock.offsetAt(at, DRIFT, independent, hub.#wallSeenAt);
    return (offset && intersect(shift(offset, at), order)) ?? order;
  }

  /** Lets go of all readings but the first, the last few, and those that place these instants. */
  keepAround(instants: readonly Instant[]): void {
    for (const list of [this.#walls, ...this.exchanges.values().map(({ anchors }) => anchors)] as { at: Instant }[][]) {
      const kept = new Set([0]);
      for (const instant of [...instants, Infinity]) {
        const next = firstWhere(list, ({ at }) => at >= instant);
        for (let index = next - EXCHANGES_CONSIDERED; index < next + EXCHANGES_CONSIDERED; index++) kept.add(index);
      }
      // An edge that is still on its way to us lies after the last few, and the wall clock is asked about any recent moment.
      const recent = list === this.#walls ? list.length - WALLS_KEPT : list.length - 2 * EXCHANGES_CONSIDERED;
      list.splice(0, Infinity, ...list.filter((_, index) => kept.has(index) || index >= recent));
    }
    this.slips.splice(0, this.slips.length - SLIPS_KEPT);
  }

  /**
   * Where an instant can lie on a reference. The anchors on both sides count, because a freeze or a slew between them
   * may have come before the instant or after it.
   */
  place(reference: Reference, at: Instant): Bracket {
    const [before, after] = around(this.anchors.get(reference) ?? [], at);
    let slack = 0;
    if (before === after) {
      const [from, to] = at < before.at ? [at, before.at] : [before.at, Infinity];
      for (const slip of this.slips)
        if (slip.at >= from && (slip.since ?? slip.at) <= to) slack += Math.abs(slip.size ?? 0);
    }
    const offset = offsetBetween({ ...before, ...before.widened }, { ...after, ...after.widened }, at, DRIFT);
    return shift(widen(offset, slack), at);
  }

  /** Where to draw an instant. It proves nothing. */
  time(at: Instant): Time {
    const hub = this.#hubAt(at);
    if (hub) return hub.time(interpolated(this.exchanges.get(hub)?.anchors ?? [], at));
    if (!this.#drawnBy) return this.#nextBoot?.base.time(at + this.#nextBoot.shift) ?? this.byWall(at);
    return interpolated(this.anchors.get(this.#drawnBy.reference) ?? [], at) + this.#drawnBy.shift;
  }

  /** How far `time` can be out. */
  error(at: Instant): Duration | undefined {
    const hub = this.#hubAt(at);
    if (hub) return radius(this.placeOnHub(hub, at));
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
      const by = bridge && last ? bridge.time(last.at) - (last.at + middle(last)) : 0;
      for (const base of having(reference)) base.#drawnBy ??= { reference, shift: by };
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

  /** The last hub to have begun following this host by then, or else the first. */
  #hubAt(at: Instant): TimeBase | undefined {
    let found: TimeBase | undefined;
    for (const [hub, { anchors }] of this.exchanges) if (!found || (anchors[0] && anchors[0].at <= at)) found = hub;
    return found;
  }
}

/** The same anchor twice where there is none on one side. */
function around(anchors: readonly Anchor[], at: Instant): [Anchor, Anchor] {
  const next = firstWhere(anchors, (anchor) => anchor.at > at);
  return [anchors[Math.max(0, next - 1)] as Anchor, anchors[Math.min(anchors.length - 1, next)] as Anchor];
}

/** A slow reading is put as near to its neighbour as it allows, so that it does not bend the drawing. */
function interpolated(anchors: readonly Anchor[], at: Instant): number {
  const [before, after] = around(anchors, at);
  const agreed = intersect(before, after);
  if (agreed) return at + middle(agreed);
  const share = (at - before.at) / (after.at - before.at);
  return at + middle(before) + share * (middle(after) - middle(before));
}
