import { RemoteClock } from '../../clock/trackers/remote.ts';
import { type Bracket, intersect, middle, shift, widen } from '../../core/bracket.ts';
import type { Duration, Instant, Timed } from '../../core/time.ts';
import type { Contract, Direction, ExpiryClock, Inconclusive, MemberState } from '../model.ts';
import { deadlineOf } from './canary.ts';
import { CanaryResults, type MemberEvent, RETOLD_AFTER_CHANGE } from './canary-results.ts';
import type { Snapshot } from './early-end.ts';
import { CanaryWatch } from './watch.ts';

/** On a member that lets nothing go, only the oldest canaries are followed further. */
const OVERDUE_WATCHES = 4;
/** So that the recent records of a journal show a violation that has stood for weeks. */
const RETOLD_EVERY: Duration = 1800;

/** A deleted record that the member should no longer serve at `due`. */
export interface DeletionCheck {
  due: Instant;
  wanted: unknown;
}

/** All that is known of one member: its role, its clock and the canaries that are followed on it. */
export class TtlMember {
  readonly results: CanaryResults;
  readonly steps = { forward: 0, backward: 0 };
  readonly watches = new Set<CanaryWatch>();
  readonly deletions = new Set<DeletionCheck>();
  /** The last one read, which may be old if `up` is false. */
  state?: MemberState;
  up?: boolean;
  identity?: string;
  /** When its role, and its clock, were last asked for, with or without an answer. */
  readonly askedAt = { state: -Infinity, clock: -Infinity };
  /** When it last answered a read. */
  readAt: Instant = -Infinity;
  predictedAt: Instant;
  /** A prediction broke the contract, and none has been inside it since. */
  clockSuspect = false;
  /** The last prediction that was written down. */
  #told?: { at: Instant; direction?: Direction; skew: Bracket };
  /** When a canary first went early with each doubt about it, unless one has ended well since. */
  readonly doubtedSince = new Map<Inconclusive, Instant>();
  readonly #clock = new RemoteClock();
  #reading?: ExpiryClock;
  readonly traits: { sharesHost: boolean; hasClock: boolean; measured: boolean };
  readonly emit: (event: MemberEvent) => void;

  constructor(
    traits: { sharesHost: boolean; hasClock: boolean; measured: boolean },
    contract: Contract,
    emit: (event: MemberEvent) => void,
    now: Instant,
  ) {
    this.traits = traits;
    this.emit = emit;
    this.results = new CanaryResults(contract, emit, now);
    this.predictedAt = now;
    if (!traits.hasClock) this.askedAt.clock = Infinity;
  }

  get surveyedAt(): Instant {
    return Math.min(this.askedAt.state, this.askedAt.clock);
  }

  get overdue(): Duration {
    return Math.max(0, ...[...this.watches].map((watch) => watch.overdue));
  }

  /** Returns whether another server has taken the place of a known one. */
  identify(identity: string | undefined): boolean {
    const replaced = this.identity !== undefined && identity !== undefined && identity !== this.identity;
    this.identity = identity ?? this.identity;
    if (!replaced) return false;
    this.abandon('new_identity');
    this.results.forgetServer();
    this.state = this.#reading = undefined;
    this.clockSuspect = false;
    this.doubtedSince.clear();
    return true;
  }

  observeClock(reading: Timed<ExpiryClock>): void {
    this.#reading = reading.value;
    const size = this.#clock.observe(reading, this.identity);
    if (size === undefined) return;
    this.steps[size < 0 ? 'backward' : 'forward']++;
    this.emit({ type: 'store_step', at: reading.received, size });
  }

  /** Writes down the first prediction, each change of verdict, and a violation that has changed its size or is getting old. */
  predict(skew: Bracket, direction: Direction | undefined, at: Instant, wall: number): void {
    this.predictedAt = at;
    const told = this.#told;
    const hasMoved = told && !intersect(skew, widen(told.skew, Math.abs(middle(told.skew)) * RETOLD_AFTER_CHANGE));
    if (told && told.direction === direction && !(direction && (hasMoved || at - told.at >= RETOLD_EVERY))) return;
    this.#told = { at, direction, skew };
    this.emit({ type: 'prediction', at, direction, skew, clockOffset: direction && this.clockOffset(at, wall) });
  }

  /** Without this, a report would take its last prediction to hold for ever. */
  retire(at: Instant): void {
    if (this.#told?.direction) this.emit({ type: 'prediction', at, skew: this.#told.skew, retired: true });
    this.#told = undefined;
  }

  loseClock(): void {
    this.#reading = undefined;
  }

  /** Its wall clock minus our uptime: as it is, or as it is used to set or to judge a deadline. */
  base(now: Instant, use?: 'settingShift' | 'judgingShift'): Bracket | undefined {
    const base = this.#reading && this.#clock.base(now);
    return base && shift(base, (use && this.#reading?.[use]) ?? 0);
  }

  /** The local wall clock, which reads `wall` now, minus the member's. */
  clockOffset(now: Instant, wall: number): Duration | undefined {
    const base = this.base(now);
    return base && wall - now - middle(base);
  }

  snapshot(now: Instant): Snapshot {
    return { state: this.up ? this.state : undefined, base: this.base(now), identity: this.identity };
  }

  follow(watch: CanaryWatch): void {
    const now = watch.canary.written.hi;
    const old = [...this.watches].filter((other) => deadlineOf(other.canary).hi + other.canary.lifetime < now);
    for (const other of old.filter(({ open }) => open).slice(OVERDUE_WATCHES)) {
      this.watches.delete(other);
      if (!this.up) this.results.toldNothing('unreachable');
    }
    this.watches.add(watch);
  }

  /** The read that is due first. */
  next(): CanaryWatch | DeletionCheck | undefined {
    return [...this.watches, ...this.deletions].sort((a, b) => a.due - b.due)[0];
  }

  /**
   * The read goes to the back of the queue. A canary that keeps failing while others are answered, such as one whose
   * slot has moved, is given up, or it would hold them up for good.
   */
  readFailed(task: CanaryWatch | DeletionCheck | undefined, now: Instant, retryAt: Instant): void {
    this.#dropRechecks();
    if (!(task instanceof CanaryWatch)) return;
    if ((task.failedAt ?? Infinity) < this.readAt) this.abandon('unreachable', (watch) => watch === task);
    task.failedAt = now;
    task.due = retryAt;
  }

  /** A member that cannot be read piles up no work. */
  #dropRechecks(): void {
    this.deletions.clear();
    for (const watch of this.watches) if (!watch.open) this.watches.delete(watch);
  }

  abandon(reason: Inconclusive, which: (watch: CanaryWatch) => boolean = () => true): void {
    this.#dropRechecks();
    for (const watch of [...this.watches].filter(which)) {
      this.watches.delete(watch);
      this.results.toldNothing(reason);
    }
  }
}
