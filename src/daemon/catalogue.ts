import { clockMetrics } from '../clock/metrics.ts';
import { daemonMetrics } from '../core/daemon-metrics.ts';
import type { Metric } from '../core/metric.ts';
import { lockMetrics } from '../election/lock-faults.ts';
import { leaderMetrics } from '../election/metrics.ts';
import { verdictMetrics } from '../fleet/metrics.ts';
import { journalMetrics } from '../journal/metrics.ts';
import { ttlMetrics } from '../ttl/metrics.ts';

/** Every metric that the daemon exports, by section of the reference page. */
export const catalogue: Record<string, Metric[]> = {
  Clock: Object.values(clockMetrics),
  Elections: Object.values(leaderMetrics),
  Locks: Object.values(lockMetrics),
  Verdicts: Object.values(verdictMetrics),
  'TTL expiry': Object.values(ttlMetrics),
  Journal: Object.values(journalMetrics),
  Daemon: Object.values(daemonMetrics),
};
