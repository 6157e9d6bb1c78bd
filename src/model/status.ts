import type { Instant } from '../time/clock.js';
import type { ClockStatus } from './clock.js';
import type { ElectionStatus } from './leader.js';
import type { ProbeStatus } from './probe.js';
import type { TtlStatus } from './ttl.js';

/** The present state of one daemon, for the page and for `check`. */
export interface Status {
  host: string;
  epoch: string;
  uptime: Instant;
  wall: number;
  clock: ClockStatus;
  elections: ElectionStatus[];
  ttl: TtlStatus[];
  probes: ProbeStatus[];
}
