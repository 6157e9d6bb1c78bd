import { type Bracket, middle } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { Contract, Direction, Inconclusive, Observation, TtlEvent, Verdict } from '../model.ts';
import type { Canary } from './canary.ts';
import { brokenLimit, verdictOn } from './contract.ts';

type Unaddressed<Event> = Event extends unknown ? Omit<Event, 'store' | 'member' | 'host'> : never;
export type MemberEvent = Unaddressed<TtlEvent>;

/** An observed skew is shown for at least this long after canaries have stopped giving one. */
const KEPT_FOR: Duration = 900;

/** A violation that goes on is written down again when its size has changed by this share. */
export const RETOLD_AFTER_CHANGE = 0.1;
/** The largest violation stands for the smaller ones of this time after it. The alerts look back as far. */
const WORST_HELD: Duration = 900;

interface Violations {
  count: number;
  lastAt?: Instant;
  worst?: { at: Instant; skew: Duration };
  /** Each canary that was counted, with the skew that was last written down for it. */
  told: WeakMap<Canary, Duration>;
}

/** What canaries have shown of one member, judged against the contract. */
export class CanaryResults {
  readonly violations: Record<Direction, Violations> = {
    early: { count: 0, told: new WeakMap() },
    late: { count: 0, told: new WeakMap() },
  };
  readonly inconclusive = new Map<Inconclusive, number>();
  lastInconclusive?: Inconclusive;
  canaries = 0;
  resurrections = 0;
  missedDeletions = 0;
  arrivalDelay?: Duration;
  #refusesFresh = false;
  /** When a fresh token was last accepted too late, unless one has been accepted in time since. */
  #slowSince?: Instant;
  readonly #byVariant = new Map<string | undefined, Observation & { until: Instant; grain: Duration }>();
  readonly #contract: Contract;
  readonly #emit: (event: MemberEvent) => void;
  /** When a canary last told anything. */
  measuredAt: Instant;

  constructor(contract: Contract, emit: (event: MemberEvent) => void, measuredAt: Instant) {
    this.#contract = contract;
    this.#emit = emit;
    this.measuredAt = measuredAt;
  }

  lastObserved(variant: string | undefined): Bracket | undefined {
    return this.#byVariant.get(variant)?.skew;
  }

  /** Of the kind's sorts of lifetime, the one that is furthest off. */
  observed(now: Instant): (Observation & { grain: Duration }) | undefined {
    const size = ({ skew }: Observation) => Math.abs(middle(skew));
    return [...this.#byVariant.values()].filter(({ until }) => now < until).sort((a, b) => size(b) - size(a))[0];
  }

  /** Absent until a canary has told anything. */
  verdict(now: Instant, overdue: Duration): { verdict: Verdict; direction?: Direction } | undefined {
    const observed = this.observed(now);
    const direction =
      brokenLimit(this.#contract, { lo: overdue, hi: Infinity }) ??
      (observed && brokenLimit(this.#contract, observed.skew)) ??
      (observed && this.#refusesFresh ? 'early' : undefined);
    if (direction) return { verdict: 'violated', direction };
    if (!observed) return undefined;
    const doubtful = observed.atLeast || this.lastInconclusive !== undefined;
    return { verdict: doubtful ? 'unknown' : verdictOn(this.#contract, observed.skew, observed.grain) };
  }

  arrived(canary: Canary, delay: Bracket, at: Instant, predicted: Bracket | undefined): void {
    this.arrivalDelay = delay.lo;
    // A replica may lag. A validator has nothing to wait for: it is rejecting a valid token.
    if (canary.control !== undefined) return;
    const skew = { lo: -delay.hi, hi: -delay.lo };
    const slow = brokenLimit(this.#contract, skew) === 'early';
    this.#slowSince = slow ? (this.#slowSince ?? at) : undefined;
    // One spell of refusals can be a restart. It counts if the member's clock explains it, or if it comes again.
    const clockIsBehind = predicted !== undefined && predicted.lo > 0 && predicted.hi >= delay.lo;
    const confirmed = clockIsBehind || (this.#slowSince ?? Infinity) < canary.written.lo;
    if (slow && !confirmed) this.toldNothing('unconfirmed');
    this.#refusesFresh = confirmed && this.#judge(canary, { skew, atLeast: false }, at, { fresh: true });
  }

  /** Many canaries can be overdue at once. Only the oldest tells how late the member is. */
  overdue(canary: Canary, skew: Duration, at: Instant, isOldest: boolean): void {
    this.measuredAt = at;
    const told = this.violations.late.told.get(canary);
    const quiet = told !== undefined && !(isOldest && skew > told * (1 + RETOLD_AFTER_CHANGE));
    this.#judge(canary, { skew: { lo: skew, hi: skew }, atLeast: true }, at, { quiet });
  }

  /** `predicted` is given where the member's clock accounts for an early end. */
  ended(canary: Canary, observation: Observation, at: Instant, predicted?: Bracket): void {
    this.canaries++;
    this.measuredAt = at;
    this.lastInconclusive = undefined;
    const until = at + KEPT_FOR + 2 * canary.lifetime;
    this.#byVariant.set(canary.variant, { ...observation, until, grain: canary.grain });
    this.#judge(canary, observation, at, { predicted: observation.atLeast ? predicted : undefined });
  }

  toldNothing(reason: Inconclusive): void {
    this.inconclusive.set(reason, (this.inconclusive.get(reason) ?? 0) + 1);
    this.lastInconclusive = reason;
  }

  cameBack(at: Instant): void {
    this.resurrections++;
    this.#emit({ type: 'resurrection', at });
  }

  missedDeletion(at: Instant): void {
    this.missedDeletions++;
    this.#emit({ type: 'missed_deletion', at });
  }

  /** Another server stands behind the address. The counts go on. */
  forgetServer(): void {
    this.#byVariant.clear();
    this.arrivalDelay = this.#slowSince = undefined;
    this.#refusesFresh = false;
  }

  #judge(
    canary: Canary,
    observation: Observation,
    at: Instant,
    { fresh, quiet, predicted }: { fresh?: true; quiet?: boolean; predicted?: Bracket },
  ): boolean {
    const direction = brokenLimit(this.#contract, observation.skew);
    if (!direction) return false;
    const violations = this.violations[direction];
    // A canary cannot go earlier than it was written. Beyond its lifetime only the clocks tell the size.
    const skew = direction === 'early' ? Math.min(observation.skew.hi, predicted?.hi ?? 0) : observation.skew.lo;
    const { worst, told } = violations;
    if (!told.has(canary)) violations.count++;
    violations.lastAt = at;
    if (!worst || Math.abs(skew) >= Math.abs(worst.skew) || at - worst.at > WORST_HELD) violations.worst = { at, skew };
    if (quiet) return true;
    told.set(canary, skew);
    this.#emit({ type: 'violation', at, direction, ...observation, canary: canary.id, fresh });
    return true;
  }
}
