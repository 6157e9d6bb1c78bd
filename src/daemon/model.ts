import type { ClockStatus } from '../clock/model.ts';
import type { ProbeStatus } from '../core/probe.ts';
import type { Instant } from '../core/time.ts';
import type { ElectionStatus } from '../election/model.ts';
import type { TtlStatus } from '../ttl/model.ts';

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
