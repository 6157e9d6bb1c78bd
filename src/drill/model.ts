import type { Duration } from '../core/time.ts';
import type { RecordedOverlap } from '../fleet/model.ts';

export type FaultKind = 'cut' | 'pause' | 'backward_step' | 'forward_step';

/** The cut comes first, because every step comes with one. */
export const SWEEP_ORDER: readonly FaultKind[] = ['cut', 'pause', 'backward_step', 'forward_step'];

export interface Fault {
  kind: FaultKind;
  /** Always positive. */
  size: Duration;
}

/** One fault, applied once. */
export interface Trial extends Fault {
  /** The member that led when the fault began. */
  leader: string;
  outcome: 'two_leaders' | 'one_leader' | 'unknown';
  /** Why the outcome is unknown. */
  doubt?: string;
  /** Any longer overlap would have been proven. */
  floor: Duration;
  /** From the start of the fault until another member was seen to lead. Absent if none did. */
  takeover?: Duration;
  /** The proven ones, fenced or not. */
  overlaps: RecordedOverlap[];
}

/** All that a drill has found out so far. */
export interface Results {
  election: string;
  lease: Duration;
  /** The faults that were asked for. Absent in a sweep. */
  faults?: Fault[];
  trials: Trial[];
  /** The sorts of fault that a sweep left out, and why. */
  skipped: Partial<Record<FaultKind, string>>;
  /** The sorts whose search had not reached its end when the sweep did. */
  unfinished: FaultKind[];
  /** Split brains that were proven while no fault was applied. */
  unprovoked: RecordedOverlap[];
  /** Why it ended early. */
  stopped?: string;
}

export const isStep = (kind: FaultKind): boolean => kind === 'backward_step' || kind === 'forward_step';

export const splits = ({ outcome }: Trial): boolean => outcome === 'two_leaders';

/** The drill cannot go on. The message says why. */
export class DrillStopped extends Error {}
