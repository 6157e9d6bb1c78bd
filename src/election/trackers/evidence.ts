import type { Duration } from '../../core/time.ts';

/** What the daemon's exports and the rules that read them must agree on. */
export const evidence = {
  /** How long tenures and overlaps are kept, and so the longest partition that the proof sees through. */
  life: 3600 as Duration,
  /** How many handovers may follow an overlap before Prometheus next looks. */
  handovers: 4,
  /** The tenures exported for each member. */
  slots: 6,
} as const;
