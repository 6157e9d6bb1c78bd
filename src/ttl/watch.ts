import type { Inconclusive, Observation, Reading } from '../model/ttl.js';
import type { Bracket } from '../time/bracket.js';
import type { Duration, Instant, Timed } from '../time/clock.js';
import { type Canary, deadlineOf, graceAfter, greatestSkew, leastSkew } from './canary.js';
import { idleWait, nextLook, nextRead } from './polling.js';

/** How long past its deadline a token that was never accepted is still offered, when no clock says when it will be. */
const UNPREDICTED_PATIENCE: Duration = 60;
const GIVE_UP_OVERDUE: Duration = 86_400;

/** What a watch knows of its member besides the readings. */
export interface Outlook {
  resolution: Duration;
  /** An end this near to the deadline needs no explanation. */
  tolerance: Duration;
  predicted?: Bracket;
  lastObserved?: Bracket;
}

export type Finding =
  /** The member refused the canary for `delay` before it first served it. */
  | { type: 'arrived'; delay: Bracket }
  | { type: 'overdue'; skew: Duration }
  | { type: 'ended'; observation: Observation }
  /** It went early. Whether it expired or was lost is yet to be told. */
  | { type: 'vanished'; observation: Observation; at: Instant; controlGone: boolean; saidExpired: boolean }
  | { type: 'came_back' }
  | { type: 'inconclusive'; reason: Inconclusive };

/** Follows one canary on one member. Read `wanted` at `due`, and hand the answer to `observe`. */
export class Watch {
  due: Instant;
  #phase: 'awaited' | 'served' | 'gone' | 'over' = 'awaited';
  #lastHit?: Instant;
  #lastRefusal?: Instant;
  #controlSeen = false;
  /** A miss that waits for the control's answer. */
  #miss?: Timed<Reading>;
  #watchedUntil = Infinity;

  constructor(readonly canary: Canary) {
    this.due = canary.written.hi;
  }

  get wanted(): unknown {
    return this.#miss ? this.canary.control : this.canary.record;
  }

  /** Its outcome is not known yet. */
  get open(): boolean {
    return this.#phase === 'awaited' || this.#phase === 'served';
  }

  get over(): boolean {
    return this.#phase === 'over';
  }

  /** How long past its deadline it was provably served, while it has not gone. */
  get overdue(): Duration {
    return this.#phase === 'served' ? Math.max(0, leastSkew(this.canary, this.#lastHit ?? 0)) : 0;
  }

  observe(answer: Timed<Reading>, outlook: Outlook): Finding[] {
    if (this.over) return [];
    this.due = answer.received;
    if (this.#miss) return this.#controlRead(this.#miss, answer, outlook);
    if (answer.value === 'served') return this.#hit(answer, outlook);
    if (this.#phase === 'gone') return this.#lookAgainLater(answer.received);
    if (this.#phase === 'awaited') this.#lastRefusal = answer.sent;
    if (answer.value === 'expired' || !this.#early(answer, outlook)) return this.#missed(answer, outlook, false);
    if (this.canary.control === undefined) return this.#missed(answer, outlook, false);
    this.#miss = answer;
    return [];
  }

  #early({ received }: Timed<Reading>, { tolerance }: Outlook): boolean {
    return greatestSkew(this.canary, received) < -tolerance;
  }

  #hit({ sent, received }: Timed<Reading>, { resolution, predicted, lastObserved }: Outlook): Finding[] {
    const { written, grain } = this.canary;
    const findings: Finding[] = [];
    if (this.#phase === 'gone' && this.#lastHit !== undefined) findings.push({ type: 'came_back' });
    if (this.#phase === 'awaited') {
      const delay = { lo: Math.max(0, (this.#lastRefusal ?? 0) - written.hi), hi: received - written.lo };
      findings.push({ type: 'arrived', delay });
    }
    this.#phase = 'served';
    this.#lastHit = sent;
    if (this.overdue > 0) findings.push({ type: 'overdue', skew: this.overdue });
    if (this.overdue > GIVE_UP_OVERDUE) this.#phase = 'over';
    const expected = [{ lo: -grain, hi: grain }, predicted, lastObserved].filter((skew) => skew !== undefined);
    this.due = nextRead(this.canary, received, expected, resolution);
    return findings;
  }

  #controlRead(miss: Timed<Reading>, control: Timed<Reading>, outlook: Outlook): Finding[] {
    this.#miss = undefined;
    const served = control.value === 'served';
    if (this.#phase === 'served' || this.#controlSeen) return this.#missed(miss, outlook, !served);
    // Both records may have arrived since the miss, so only a miss after this sighting counts.
    this.#controlSeen = served;
    if (!served) this.due = nextLook(this.canary, control.received, outlook.resolution);
    return [];
  }

  #missed(miss: Timed<Reading>, outlook: Outlook, controlGone: boolean): Finding[] {
    const early = this.#early(miss, outlook);
    if (this.#lastHit === undefined && !(early && this.#wasReceived(miss, outlook))) return this.#await(miss, outlook);
    const hi = greatestSkew(this.canary, miss.received);
    const lo = this.#lastHit === undefined ? -Infinity : leastSkew(this.canary, this.#lastHit);
    // After a gap in the reads, the middle of the bracket would be a guess.
    const gap = miss.received - (this.#lastHit ?? -Infinity) > 2 * idleWait(this.canary, outlook.resolution) + 1;
    if (gap && !early && lo <= outlook.tolerance) return this.#giveUp('unreachable');
    const bound = early ? hi : lo;
    const observation = { skew: gap ? { lo: bound, hi: bound } : { lo, hi }, atLeast: gap };
    this.#phase = 'gone';
    this.#watchedUntil = miss.received + graceAfter(this.canary.lifetime);
    this.#lookAgainLater(miss.received);
    if (!early) return [{ type: 'ended', observation }];
    return [{ type: 'vanished', observation, at: miss.received, controlGone, saidExpired: miss.value === 'expired' }];
  }

  /** Whether a canary that was never served has reached the member, and is refused for its age. */
  #wasReceived({ value, sent }: Timed<Reading>, { predicted }: Outlook): boolean {
    if (value === 'expired' || this.#controlSeen) return true;
    return this.canary.control === undefined && predicted !== undefined && predicted.hi < leastSkew(this.canary, sent);
  }

  #await({ received }: Timed<Reading>, { predicted, resolution }: Outlook): Finding[] {
    // A validator that is behind accepts a token only once its own clock has reached the token's start.
    const patience = this.canary.control === undefined ? Math.max(0, predicted?.hi ?? UNPREDICTED_PATIENCE) : 0;
    if (received > deadlineOf(this.canary).hi + patience) return this.#giveUp('never_arrived');
    this.due = nextLook(this.canary, received, resolution);
    return [];
  }

  #lookAgainLater(now: Instant): Finding[] {
    if (now >= this.#watchedUntil) this.#phase = 'over';
    this.due = now + graceAfter(this.canary.lifetime) / 2;
    return [];
  }

  #giveUp(reason: Inconclusive): Finding[] {
    this.#phase = 'over';
    return [{ type: 'inconclusive', reason }];
  }
}
