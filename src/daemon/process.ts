import { readdirSync, readFileSync, statSync } from 'node:fs';
import { getHeapStatistics } from 'node:v8';
import { daemonMetrics } from '../core/daemon-metrics.ts';
import { NO_LABELS, type Samples } from '../core/metric.ts';

export const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

const buildLabels = { version, node_version: process.versions.node };

/** From Linux 6.2 the folder's size is its count, which is far cheaper than listing it. */
const openDescriptors = () => statSync('/proc/self/fd').size || readdirSync('/proc/self/fd').length;

/** prom-client's default metrics would cost three quarters of a scrape, and keep timers running while idle. */
export function collectProcess(samples: Samples): void {
  const { user, system } = process.cpuUsage();
  samples.add(daemonMetrics.buildInfo, buildLabels, 1);
  samples.add(daemonMetrics.cpu, NO_LABELS, (user + system) / 1e6);
  samples.add(daemonMetrics.residentMemory, NO_LABELS, process.memoryUsage.rss());
  samples.add(daemonMetrics.startTime, NO_LABELS, Math.round(performance.timeOrigin / 1000));
  samples.add(daemonMetrics.heapUsed, NO_LABELS, getHeapStatistics().used_heap_size);
  if (process.platform === 'linux') samples.add(daemonMetrics.openFds, NO_LABELS, openDescriptors());
}
