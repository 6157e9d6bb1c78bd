import { Registry } from 'prom-client';
import { NO_LABELS, type Samples } from './metric.js';

const registry = new Registry();

export const EXPOSITION_TYPE = registry.contentType;

type Formatter = { getMetricsAsString(metric: { get(): object }): Promise<string> };

/**
 * Prometheus's text format. prom-client's own metric classes are passed over: they export 0 for a gauge never set,
 * and can merge two label sets into one. Labels go in as `sharedLabels`, whose text it caches for each object.
 */
export async function expose(samples: Samples): Promise<string> {
  const families = [...samples.families].map(([{ name, help, type }, family]) => {
    const values = family.map(({ labels, value }) => ({ value, labels: NO_LABELS, sharedLabels: labels }));
    return (registry as unknown as Formatter).getMetricsAsString({ get: () => ({ name, help, type, values }) });
  });
  return `${(await Promise.all(families)).join('\n')}\n`;
}
