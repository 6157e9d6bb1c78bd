import type { Metric } from '../metric.js';
import { clockMetrics } from './clock.js';
import { daemonMetrics } from './daemon.js';
import { journalMetrics } from './journal.js';
import { leaderMetrics } from './leader.js';
import { ttlMetrics } from './ttl.js';

/** Every metric that the daemon exports, by section of the reference page. */
export const catalogue: Record<string, Metric[]> = {
  Clock: Object.values(clockMetrics),
  Elections: Object.values(leaderMetrics),
  'TTL expiry': Object.values(ttlMetrics),
  Journal: Object.values(journalMetrics),
  Daemon: Object.values(daemonMetrics),
};
