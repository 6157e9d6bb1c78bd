import { Registry } from 'prom-client';
import type { Labels, Metric, Samples } from './metric.js';

const registry = new Registry();

export const EXPOSITION_TYPE = registry.contentType;

type Formatter = { getMetricsAsString(metric: { get(): object }): Promise<string> };

/** prom-client's own metric classes are passed over: they export 0 for a gauge never set, and can merge two label sets. */
const format = ({ name, help, type }: Metric, values: { labels: Labels; value: number }[]) =>
  (registry as unknown as Formatter).getMetricsAsString({ get: () => ({ name, help, type, values }) });

/** The text of one metric that does not change between scrapes: all but its values. */
class FamilyText {
  readonly #lineStarts = new WeakMap<Labels, string>();

  constructor(
    private readonly metric: Metric,
    readonly header: string,
  ) {}

  knownLineStart(labels: Labels): string | undefined {
    return this.#lineStarts.get(labels);
  }

  async lineStart(labels: Labels): Promise<string> {
    const text = await format(this.metric, [{ labels, value: 0 }]);
    const start = text.slice(this.header.length, -'0'.length);
    this.#lineStarts.set(labels, start);
    return start;
  }
}

const texts = new Map<Metric, FamilyText>();

/** Prometheus's text format. */
export async function expose(samples: Samples): Promise<string> {
  let body = '';
  for (const [metric, family] of samples.families) {
    const text = texts.get(metric) ?? new FamilyText(metric, await format(metric, []));
    texts.set(metric, text);
    body += text.header;
    for (const { labels, value } of family)
      body += (text.knownLineStart(labels) ?? (await text.lineStart(labels))) + value;
    body += '\n';
  }
  return body;
}
