import type { Duration, Instant } from '../../core/time.ts';

export interface PaceRules {
  interval: Duration;
  /** The assumption: nobody loses and regains the lead within this. By default two rounds of asking. */
  maxGap?: Duration;
  claimLag: Duration;
  /** The assumption for members whose answers keep coming late: nobody leads for less than this. 0 assumes nothing. */
  shortestTenure: Duration;
}

const TIMER_SLACK: Duration = 0.005;
const RECENT_ANSWERS = 32;
const ROUND_TRIPS_KEPT = 3;
/** After this many answers on time, a member no longer counts as late. */
const CALM_AFTER = 16;
/** The floor remembers the worst gap for between one and two of these. */
const FLOOR_MEMORY: Duration = 30;

/** How promptly one member answers: which gaps a tenure may span, and how short an overlap can then be missed. */
export class Pace {
  readonly #roundTrips: Duration[] = [];
  #onTime = CALM_AFTER;
  /** The worst of this period and of the one before. */
  #worst = [0, 0];
  /** The edge errors of the last answers, oldest first. */
  readonly #recent: Duration[] = [];
  #period = 0;
  #bridgedAt = Number.NEGATIVE_INFINITY;
  /** Since when gaps that no tenure may span have kept coming. */
  #cutSince?: Instant;
  #cutAt = Number.NEGATIVE_INFINITY;
  readonly #rules: PaceRules;

  constructor(rules: PaceRules) {
    this.#rules = rules;
  }

  /** A gap up to this is on time. */
  get promptGap(): Duration {
    return this.#rules.maxGap ?? 2 * this.#rules.interval + TIMER_SLACK;
  }

  /** Whether a recent answer came later than `promptGap`. */
  get isLate(): boolean {
    return this.#onTime < CALM_AFTER;
  }

  /** One late answer cuts a tenure. If they keep coming, cutting at each would leave nothing to prove an overlap with. */
  bridges(gap: Duration): boolean {
    // Without the round trips, a member that is always slow would never have two answers joined.
    const usualRoundTrip = this.#roundTrips.length === 0 ? 0 : Math.min(...this.#roundTrips);
    const twoRounds = this.#rules.maxGap ?? 2 * (this.#rules.interval + usualRoundTrip);
    return gap <= twoRounds || (this.isLate && gap <= this.#rules.shortestTenure);
  }

  /**
   * `gap` runs from the previous question to this answer. `edgeError` is how much of a tenure could go unproven at an
   * edge that fell there. `needsJoining` is false where terms or the member's own record join its yeses.
   */
  note(now: Instant, answer: { gap: Duration; roundTrip: Duration; edgeError: Duration; needsJoining: boolean }): void {
    const period = Math.floor(now / FLOOR_MEMORY);
    if (period !== this.#period) this.#worst = [0, period === this.#period + 1 ? (this.#worst[0] ?? 0) : 0];
    this.#period = period;
    this.#worst[0] = Math.max(this.#worst[0] ?? 0, answer.edgeError);
    if (this.#recent.push(answer.edgeError) > RECENT_ANSWERS) this.#recent.shift();
    const late = answer.needsJoining && answer.gap > this.promptGap;
    if (late && this.bridges(answer.gap)) this.#bridgedAt = now;
    else if (late) {
      this.#cutSince = this.isLate ? (this.#cutSince ?? now - answer.gap) : undefined;
      this.#cutAt = now;
    }
    this.#onTime = late ? 0 : this.#onTime + 1;
    if (!this.isLate) this.#cutSince = undefined;
    if (this.#roundTrips.push(answer.roundTrip) > ROUND_TRIPS_KEPT) this.#roundTrips.shift();
  }

  /** The floor that a quarter of the recent answers would each bring about. One stall does not raise it. */
  get lastingFloor(): Duration {
    if (this.#recent.length < RECENT_ANSWERS / 4) return 0;
    const usual = this.#recent.toSorted((a, b) => b - a)[Math.floor(this.#recent.length / 4)] ?? 0;
    return (usual > this.promptGap ? 3 : 2) * usual;
  }

  /** Any longer overlap between two members like this one would have been proven of late. */
  floor(now: Instant): Duration {
    const worst = Math.max(...this.#worst);
    // Each edge can cost the worst gap. With late answers the middle must outlast one too, or hold a cut.
    const wasLate = now - Math.max(this.#bridgedAt, this.#cutAt) < 2 * FLOOR_MEMORY;
    return (wasLate ? 3 : 2) * worst + (this.#cutSince === undefined ? 0 : this.#cutAt - this.#cutSince);
  }
}
