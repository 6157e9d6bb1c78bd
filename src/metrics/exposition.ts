import { createRequire } from 'node:module';
import type * as PromClient from 'prom-client';
import type { Labels, Metric, Samples } from '../core/metric.ts';

// The package's index would load five times as many modules, OpenTelemetry's API among them, for 3 MiB.
const require = createRequire(import.meta.url);
const Counter: typeof PromClient.Counter = require('prom-client/lib/counter.js');
const Gauge: typeof PromClient.Gauge = require('prom-client/lib/gauge.js');
const Registry: typeof PromClient.Registry = require('prom-client/lib/registry.js');

export const EXPOSITION_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/**
 * The text of one metric that does not change between scrapes: all but its values. prom-client writes that text, one
 * label set at a time. It does not hold the values, since it exports 0 for a gauge never set and can merge two label sets.
 */
class FamilyText {
  header = '';
  readonly lineStarts = new WeakMap<Labels, string>();
  readonly #metric: Metric;
  /** One for each list of label names, since users can add labels of their own. */
  readonly #writers = new Map<
    string,
    { registry: PromClient.Registry; series: PromClient.Counter | PromClient.Gauge }
  >();

  constructor(metric: Metric) {
    this.#metric = metric;
  }

  async learn(labels: Labels): Promise<string> {
    const { name, help, type } = this.#metric;
    const labelNames = Object.keys(labels);
    const { registry, series } = this.#writers.getOrInsertComputed(labelNames.join(), () => {
      const registry = new Registry();
      return {
        registry,
        series: new (type === 'counter' ? Counter : Gauge)({ name, help, labelNames, registers: [registry] }),
      };
    });
    series.reset();
    series.inc(labels, 1);
    const text = await registry.getSingleMetricAsString(name);
    const lastLine = text.lastIndexOf('\n');
    const start = text.slice(lastLine, -'1'.length);
    this.header ||= text.slice(0, lastLine);
    this.lineStarts.set(labels, start);
    return start;
  }
}

const texts = new Map<Metric, FamilyText>();

/** Prometheus's text format. */
export async function expose(samples: Samples): Promise<string> {
  let body = '';
  for (const [metric, family] of samples.families) {
    const text = texts.getOrInsertComputed(metric, () => new FamilyText(metric));
    let lines = '';
    for (const { labels, value } of family)
      lines += (text.lineStarts.get(labels) ?? (await text.learn(labels))) + value;
    body += `${text.header}${lines}\n`;
  }
  return body;
}
