import type { Duration } from '../core/time.ts';
import type { OwnStatus } from '../daemon/model.ts';
import type { TtlEvent } from '../ttl/model.ts';
import type { LaneEvidence, Moment } from './evidence.ts';

type Standing = Extract<TtlEvent, { type: 'prediction' | 'violation' }>;

/** The expiry faults that go on now, as events. The journal's last word on one is smaller, or may not have been loaded. */
export function* standingViolations({ uptime: at, ttl }: OwnStatus): Generator<Standing> {
  for (const { name: store, members } of ttl) {
    for (const { name: member, host, predicted, predictedDirection, direction, overdue, clockOffset } of members) {
      const about = { at, store, member, host };
      if (predicted && predictedDirection)
        yield { ...about, type: 'prediction', direction: predictedDirection, skew: predicted, clockOffset };
      if (overdue && direction === 'late')
        yield { ...about, type: 'violation', direction, skew: { lo: overdue, hi: overdue } };
    }
  }
}

/** The journal has an overdue canary from when it first ran over. Dropping that mark keeps it from counting twice. */
export function dropEarlierMark({ marks }: LaneEvidence, { base, at }: Moment, overdue: Duration): void {
  const wasDueAt = at - overdue;
  const told = marks.findLastIndex(
    (mark) => mark.type === 'violation' && mark.base === base && Math.abs(mark.at - (mark.size ?? 0) - wasDueAt) < 1,
  );
  if (told >= 0) marks.splice(told, 1);
}
