import type { Duration } from '../../core/time.ts';
import type { Evidence } from '../../fleet/evidence.ts';
import type { Span } from '../../fleet/model.ts';
import { type Ask, type Labels, query, range, type Series } from '../../systems/prometheus/api.ts';
import type { KnownDaemon } from '../../systems/prometheus/daemons.ts';

/** Prometheus may move a scrape's timestamp by this much, to keep its beat. */
const TIMESTAMP_TOLERANCE: Duration = 0.002;

export const prometheusNow = async (ask: Ask): Promise<number> =>
  Number((await query(ask, 'vector(time())'))[0]?.value[1]);

const without = (labels: Labels, ...names: string[]) =>
  Object.entries(labels)
    .filter(([name]) => !names.includes(name))
    .sort();

/** Each scrape brackets the daemon's boot: the uptime was read after the scrape began and before it ended. */
export async function anchorToScrapes(
  evidence: Evidence,
  ask: Ask,
  { selector }: KnownDaemon,
  span: Span,
): Promise<void> {
  const samples = (name: string) => query(ask, `${name}${selector}${range(span.to - span.from)}`, span.to);
  const scrapeOf = ({ metric }: Series) => JSON.stringify(without(metric, '__name__', 'epoch'));
  const durations = new Map(
    (await samples('scrape_duration_seconds')).map((series) => [scrapeOf(series), new Map(series.values)]),
  );
  for (const series of await samples('skewwatch_uptime_seconds')) {
    const took = durations.get(scrapeOf(series));
    for (const [time, uptime] of series.values) {
      const at = Number(uptime);
      const [lo, hi] = [time - at - TIMESTAMP_TOLERANCE, time - at + Number(took?.get(time)) + TIMESTAMP_TOLERANCE];
      if (Number.isFinite(hi)) evidence.base(series.metric.epoch ?? '').anchor('prometheus', { at, lo, hi });
    }
  }
}
