import type { Duration } from '../core/time.ts';

import type { TimeReading } from './clock.ts';

export { type DaemonClock, type DaemonClockOptions, followDaemonClock } from './daemon-clock.ts';
export type { TimeReading };

/** How many seconds before or after its deadline a record may stop being served. A limit left out is no limit. */
export type Contract = 'never-early' | 'never-late' | { maxEarly?: Duration; maxLate?: Duration };

/** A replica's copy of a record. */
export interface Copy {
  /** Unix seconds, as the authority fixed them. */
  deadline: number;
  /** Whether the replica is known to have every renewal and revocation that it must honour. */
  fresh: boolean;
  /** The authority has revoked the record. */
  tombstone?: boolean;
}

/** Every value is truthy, so compare it. */
export type Answer = 'yes' | 'no' | 'ask-authority';

export interface Decision {
  serve: Answer;
  /** Whether the record's data may be deleted for good. */
  purge: Answer;
}

const NO_LIMIT = Number.POSITIVE_INFINITY;

const isSize = (value: unknown): value is number => typeof value === 'number' && value >= 0;

function limitsOf(contract: Contract): { maxEarly: Duration; maxLate: Duration } {
  if (contract === 'never-early') return { maxEarly: 0, maxLate: NO_LIMIT };
  if (contract === 'never-late') return { maxEarly: NO_LIMIT, maxLate: 0 };
  const { maxEarly = NO_LIMIT, maxLate = NO_LIMIT } = { ...contract };
  if (isSize(maxEarly) && isSize(maxLate) && Math.min(maxEarly, maxLate) < NO_LIMIT) return { maxEarly, maxLate };
  throw new TypeError('contract must be "never-early", "never-late", or { maxEarly, maxLate } in seconds');
}

/** Late in the year 5138. A larger figure is in milliseconds, and would never come. */
const LAST_UNIX_SECOND = 1e11;

function checkUnixSeconds(field: string, value: unknown): void {
  if (!isSize(value) || value > LAST_UNIX_SECOND) throw new RangeError(`${field} must be in Unix seconds`);
}

function boundOf({ now, errorBound }: TimeReading): Duration | undefined {
  checkUnixSeconds('now', now);
  return isSize(errorBound) && errorBound < NO_LIMIT ? errorBound : undefined;
}

/**
 * For the authority: the one deadline of a record that is to live for `lifetime` seconds. Store and replicate it as
 * it is. Under a one-sided contract the authority's own error bound, if known, is put on the side that has no limit.
 */
export function fixDeadline(lifetime: Duration, contract: Contract, time: TimeReading): number {
  if (!isSize(lifetime) || lifetime === NO_LIMIT) throw new RangeError('lifetime must be a number of seconds');
  const { maxEarly, maxLate } = limitsOf(contract);
  const bound = boundOf(time) ?? 0;
  return time.now + lifetime + (maxLate === NO_LIMIT ? bound : 0) - (maxEarly === NO_LIMIT ? bound : 0);
}

/** For a replica: what it may do with its copy, wherever within the bound the true time lies. */
export function decide({ deadline, fresh, tombstone }: Copy, contract: Contract, time: TimeReading): Decision {
  const { maxEarly, maxLate } = limitsOf(contract);
  if (tombstone) return { serve: 'no', purge: 'yes' };
  checkUnixSeconds('deadline', deadline);
  const bound = boundOf(time);
  if (bound === undefined || fresh !== true) return { serve: 'ask-authority', purge: 'ask-authority' };

  const overdue = time.now - deadline;
  const mayServe = overdue + bound < maxLate;
  const mayRefuse = overdue - bound >= -maxEarly;
  // A refusal can be taken back and a purge cannot, so a purge waits until the deadline has certainly passed.
  const purge = overdue - bound >= 0 ? 'yes' : 'no';
  if (mayServe && (overdue < 0 || !mayRefuse)) return { serve: 'yes', purge };
  return { serve: mayRefuse ? 'no' : 'ask-authority', purge };
}
