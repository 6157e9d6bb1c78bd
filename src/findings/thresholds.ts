import type { Duration } from '../core/time.ts';

/** The limits that findings rest on. The alert rules take their defaults from here, so that both say the same. */
export const thresholds = {
  /** How far a clock may be from its reference. */
  clockOffset: 0.5 as Duration,
  /** The smallest jump of a clock that is worth a warning. */
  clockJump: 0.1 as Duration,
  /** How long an overlap that has ended still counts as a fault of the present. */
  overlapHold: 900 as Duration,
  /** Overlaps with less than this between them are one incident, and so one page. */
  quietBetweenIncidents: 60 as Duration,
  /** How long a daemon goes on exporting an overlap, so that a Prometheus that was down still pages for it. */
  overlapExported: (23 * 3600) as Duration,
  /** The share of `lease_margin` that the skew between members' clocks may use. */
  leaseMarginShare: 0.75,
  /** A detection floor this many times its size under prompt answers, and over a second more, is worth a warning. */
  floorFactor: 4,
} as const;
