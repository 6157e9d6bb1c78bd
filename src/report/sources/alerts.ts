import type { Duration } from '../../core/time.ts';
import type { Span } from '../../fleet/model.ts';
import { type Ask, query, range, type Series } from '../../systems/prometheus/api.ts';
import type { FiredAlert } from '../model.ts';

/** Prometheus's default, for a series too short to show its own. */
const USUAL_EVALUATION_INTERVAL: Duration = 60;

/** Prometheus writes one sample for each evaluation in which an alert fires, so a longer gap parts two firings. */
function firings({ metric, values }: Series, end: number): FiredAlert[] {
  const times = values.map(([time]) => time);
  const gaps = times.slice(1).map((time, index) => time - (times[index] as number));
  const longestGap = 2.5 * (gaps.sort((a, b) => a - b)[gaps.length >> 1] ?? USUAL_EVALUATION_INTERVAL);
  const { alertname: name = '', election, store, member, host, instance, cluster } = metric;
  const subject = [election ?? store, member].filter(Boolean).join('/') || (host ?? instance ?? '');
  const about = cluster && subject ? `${subject} (${cluster})` : subject;
  const fired: FiredAlert[] = [];
  for (const time of times) {
    const last = fired.at(-1);
    if (last && time - last.to <= longestGap) last.to = time;
    else fired.push({ name, about, election, from: time, to: time });
  }
  const last = fired.at(-1);
  if (last && end - last.to <= longestGap) last.open = true;
  return fired;
}

/** When the alerts of these names fired, oldest first. */
export async function firedAlerts(ask: Ask, names: readonly string[], { from, to }: Span): Promise<FiredAlert[]> {
  const selector = `ALERTS{alertstate="firing",alertname=~${JSON.stringify(names.join('|'))}}`;
  const series = await query(ask, selector + range(to - from), to);
  return series.flatMap((each) => firings(each, to)).sort((a, b) => a.from - b.from);
}
