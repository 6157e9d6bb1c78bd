import type { Bracket } from '../../core/bracket.ts';
import type { Duration, Instant, Timed } from '../../core/time.ts';
import type { Inconclusive, Observation, Reading } from '../model.ts';
import { type Canary, deadlineOf, graceAfter, greatestSkew, leastSkew } from './canary.ts';
import { idleWait, nextLook, nextRead, type Outlook } from './polling.ts';

/** How long past its deadline a token that was never accepted is still offered, when no clock says when it will be. */
const UNPREDICTED_PATIENCE: Duration = 60;
const GIVE_UP_OVERDUE: Duration = 86_400;

export type Outcome =
  /** The member refused the canary for `delay` before it first served it. */
  | { type: 'arrived'; delay: Bracket }
  | { type: 'overdue'; skew: Duration }
  | { type: 'ended'; observation: Observation }
  /** It went early. Whether it expired or was lost is yet to be told. */
  | {
      type: 'vanished';
      observation: Observation;
      at: Instant;
      seen: boolean;
      controlGone: boolean;
      saidExpired: boolean;
    }
  | { type: 'came_back' }
  | { type: 'inconclusive'; reason: Inconclusive };

/** An early miss is checked by reading the control, the canary and the control again. */
interface Check {
  miss: Timed<Reading>;
  step: 'control' | 'canary' | 'control again';
}

/** Follows one canary on one member. Read `wanted` at `due`, and hand the answer to `observe`. */
export class CanaryWatch {
  due: Instant;
  /** When a read of it failed, if that was the last one. */
  failedAt?: Instant;
  #phase: 'awaited' | 'served' | 'gone' | 'over' = 'awaited';
  #lastHit?: Instant;
  #lastRefusal?: Instant;
  #check?: Check;
  #watchedUntil = Infinity;
  readonly canary: Canary;

  constructor(canary: Canary) {
    this.canary = canary;
    this.due = canary.written.hi;
  }

  get wanted(): unknown {
    return this.#check && this.#check.step !== 'canary' ? this.canary.control : this.canary.record;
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

  observe(answer: Timed<Reading>, outlook: Outlook): Outcome[] {
    if (this.over) return [];
    this.due = answer.received;
    this.failedAt = undefined;
    if (this.#check) return this.#checked(this.#check, answer, outlook);
    if (answer.value === 'served') return this.#hit(answer, outlook);
    if (this.#phase === 'gone') return this.#lookAgainLater(answer.received);
    if (this.#phase === 'awaited') this.#lastRefusal = answer.sent;
    if (answer.value === 'expired' || this.canary.control === undefined || !this.#early(answer, outlook))
      return this.#missed(answer, outlook);
    this.#check = { miss: answer, step: 'control' };
    return [];
  }

  #early({ received }: Timed<Reading>, { tolerance }: Outlook): boolean {
    return greatestSkew(this.canary, received) < -tolerance;
  }

  #hit({ sent, received }: Timed<Reading>, outlook: Outlook): Outcome[] {
    const { written } = this.canary;
    const findings: Outcome[] = [];
    if (this.#phase === 'gone' && this.#lastHit !== undefined) findings.push({ type: 'came_back' });
    if (this.#phase === 'awaited') {
      const delay = { lo: Math.max(0, (this.#lastRefusal ?? 0) - written.hi), hi: received - written.lo };
      findings.push({ type: 'arrived', delay });
    }
    this.#phase = 'served';
    this.#lastHit = sent;
    if (this.overdue > 0) findings.push({ type: 'overdue', skew: this.overdue });
    if (this.overdue > GIVE_UP_OVERDUE) this.#phase = 'over';
    this.due = nextRead(this.canary, received, outlook);
    return findings;
  }

  #checked({ miss, step }: Check, answer: Timed<Reading>, outlook: Outlook): Outcome[] {
    this.#check = undefined;
    const served = answer.value === 'served';
    const seen = this.#phase === 'served';
    if (step === 'canary' && served)
      return [...(seen ? [{ type: 'came_back' } as const] : []), ...this.#hit(answer, outlook)];
    // Both records may have arrived since the first miss, so for a canary never seen only the second one counts.
    if (step === 'canary') this.#check = { miss: seen ? miss : answer, step: 'control again' };
    else if (step === 'control' && served) this.#check = { miss, step: 'canary' };
    else if (step === 'control' && !seen) return this.#await(answer, outlook);
    else return this.#missed(miss, outlook, answer.value);
    return [];
  }

  #missed(miss: Timed<Reading>, outlook: Outlook, control?: Reading): Outcome[] {
    const early = this.#early(miss, outlook);
    const received = control !== undefined || this.#refusedForAge(miss, outlook);
    if (this.#lastHit === undefined && !(early && received)) return this.#await(miss, outlook);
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
    const controlGone = control !== undefined && control !== 'served';
    const seen = this.#lastHit !== undefined;
    return [
      { type: 'vanished', observation, at: miss.received, seen, controlGone, saidExpired: miss.value === 'expired' },
    ];
  }

  /** A token has no control, so only the member's word or its clock can tell that it was refused as too old. */
  #refusedForAge({ value, sent }: Timed<Reading>, { predicted }: Outlook): boolean {
    if (value === 'expired') return true;
    return this.canary.control === undefined && predicted !== undefined && predicted.hi < leastSkew(this.canary, sent);
  }

  #await({ received }: Timed<Reading>, { predicted, resolution }: Outlook): Outcome[] {
    // A validator that is behind accepts a token only once its own clock has reached the token's start.
    const patience = this.canary.control === undefined ? Math.max(0, predicted?.hi ?? UNPREDICTED_PATIENCE) : 0;
    if (received > deadlineOf(this.canary).hi + patience) return this.#giveUp('never_arrived');
    this.due = nextLook(this.canary, received, resolution);
    return [];
  }

  #lookAgainLater(now: Instant): Outcome[] {
    if (now >= this.#watchedUntil) this.#phase = 'over';
    this.due = now + graceAfter(this.canary.lifetime) / 2;
    return [];
  }

  #giveUp(reason: Inconclusive): Outcome[] {
    this.#phase = 'over';
    return [{ type: 'inconclusive', reason }];
  }
}
