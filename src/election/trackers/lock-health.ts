import type { Duration, Instant, Timed } from '../../core/time.ts';
import { type Holding, LATE_SHARE, type LockFaults } from '../model.ts';
import { sameHolders } from './store-record.ts';

/** A column of whole seconds rounds, and the write may have been committed after our statement began. */
const FUTURE_TOLERANCE: Duration = 2;
/** A lock can be stamped well before its transaction commits. */
const PAST_TOLERANCE: Duration = 60;
/** How long a fault of one moment is reported, so that it is scraped and someone can look. */
const HELD_FOR: Duration = 900;

export interface LockLimits {
  longestHold: Duration;
  /** It is taken for a job, so a long hold is a fault. A leader may keep its lock for months. */
  normallyFree: boolean;
}

/** Finds what is wrong with a lock itself, from the store's answers alone. */
export class LockHealth {
  #last?: Timed<Holding>;
  #wasHeld = false;
  #timeError?: { at: Instant; size: Duration };
  #lateRenewal?: { at: Instant; left: Duration };

  observe(read: Timed<Holding>): void {
    const { received: at, value: now } = read;
    const before = this.#last;
    this.#last = read;
    this.#wasHeld ||= now.holders.length > 0;
    const { age = 0, leaseLeft = 0 } = now;
    const isSameTaking = before?.value.stamp === now.stamp;
    // A taking that is new since the last read cannot be much older than that read.
    const isInThePast = before && !isSameTaking && age > at - before.sent + PAST_TOLERANCE;
    if (age < -FUTURE_TOLERANCE || isInThePast) this.#timeError = { at, size: -age };

    // The renewal came after the read before it, so no more was left of the lease than that read showed.
    const left = before?.value.leaseLeft;
    const isSameLease = before && isSameTaking && sameHolders(before.value, now) && before.value.term === now.term;
    if (isSameLease && left !== undefined && left < leaseLeft * LATE_SHARE) this.#lateRenewal = { at, left };
  }

  faults(now: Instant, { longestHold, normallyFree }: LockLimits): LockFaults | undefined {
    const { holders = [], leaseLeft = 0, age = 0, endless, missing } = this.#last?.value ?? {};
    const isRecent = (fault?: { at: Instant }) => fault && now - fault.at < HELD_FOR;
    const faults: LockFaults = {};
    if (isRecent(this.#timeError)) faults.timeError = this.#timeError?.size;
    if (isRecent(this.#lateRenewal)) faults.renewedWith = this.#lateRenewal?.left;
    if (endless) faults.overlong = { reason: 'no_expiry', size: 0 };
    else if (leaseLeft > longestHold) faults.overlong = { reason: 'lease', size: leaseLeft };
    else if (normallyFree && holders.length > 0 && age > longestHold) faults.overlong = { reason: 'held', size: age };
    if (missing === 'never_taken') faults.missing = missing;
    else if (missing && normallyFree && !this.#wasHeld) faults.missing = missing;
    return Object.keys(faults).length > 0 ? faults : undefined;
  }
}
