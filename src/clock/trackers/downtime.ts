import type { Duration } from '../../core/time.ts';
import type { JournalRecord } from '../../journal/model.ts';
import type { ClockEvent, LocalReading } from '../model.ts';

/** A record's two clocks are read one after the other, so a smaller change proves nothing. */
const SMALLEST_STEP: Duration = 0.001;

/** The net step between the last record that an earlier daemon wrote in this boot, and the first reading of this one. */
export function stepWhileDown(history: readonly JournalRecord[], first: LocalReading): ClockEvent | undefined {
  const last = history.at(-1);
  if (!last) return undefined;
  const lastJump = history.findLastIndex(({ event }) => ['step', 'leap', 'suspend'].includes(event.type));
  // A pause between a record's two readings would look like a step, so take the least change over all recent records.
  const size = history
    .slice(Math.max(0, lastJump))
    .map(({ wall, uptime }) => first.wall - first.at - (wall - uptime))
    .reduce((least, change) => (Math.abs(change) < Math.abs(least) ? change : least));
  if (Math.abs(size) < SMALLEST_STEP + first.error) return undefined;
  return { type: 'step', at: first.at, since: last.uptime, size: Number(size.toFixed(6)) };
}
