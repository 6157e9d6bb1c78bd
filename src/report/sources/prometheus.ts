import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import type { Evidence } from '../../fleet/evidence.ts';
import type { Span } from '../../fleet/model.ts';
import type { Ask } from './daemon-api.ts';

type Labels = Record<string, string>;

interface Series {
  metric: Labels;
  value: [number, string];
  values: [number, string][];
}

export interface KnownDaemon {
  host: string;
  /** Absent if Prometheus knows no address for it, as when it is only pushed to. */
  url?: string;
  /** Its job is still scraped, but it is not. Its address may be another program's by now. */
  retired: boolean;
  /** The values of the labels that tell one cluster from another. */
  cluster: string;
  /** Selects this daemon's series. */
  selector: string;
}

/** Prometheus may move a scrape's timestamp by this much, to keep its beat. */
const TIMESTAMP_TOLERANCE: Duration = 0.002;

async function data<T>(ask: Ask, path: string): Promise<T> {
  const reply = (await ask(`api/v1/${path}`)) as { status?: string; data: T };
  if (reply?.status !== 'success') throw new ProbeError('malformed', 'this is no Prometheus; check the address');
  return reply.data;
}

async function query(ask: Ask, expression: string, time?: number): Promise<Series[]> {
  const parameters = new URLSearchParams({ query: expression, ...(time !== undefined && { time: time.toFixed(3) }) });
  return (await data<{ result: Series[] }>(ask, `query?${parameters}`)).result;
}

export const prometheusNow = async (ask: Ask): Promise<number> =>
  Number((await query(ask, 'vector(time())'))[0]?.value[1]);

const range = ({ from, to }: Span) => `[${Math.max(1, Math.ceil(to - from))}s]`;
const keyOf = ({ job, instance }: Labels) => JSON.stringify([job, instance]);
const without = (labels: Labels, ...names: string[]) =>
  Object.entries(labels)
    .filter(([name]) => !names.includes(name))
    .sort();

/** The daemons scraped in a span. With an election, those that watched it and those on its members' hosts. */
export async function findDaemons(
  ask: Ask,
  span: Span,
  scheme: string,
  groupBy: readonly string[],
  election?: string,
): Promise<KnownDaemon[]> {
  const seen = async (selector: string) =>
    (await query(ask, `last_over_time(${selector}${range(span)})`, span.to)).map(({ metric }) => metric);
  let daemons = await seen('skewwatch_host_info');
  if (election !== undefined) {
    const matcher = `{election=~${JSON.stringify(`${election.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(/.*)?`)}}`;
    const members = await seen(`skewwatch_member_info${matcher}`);
    const watchers = new Set(
      [
        ...members,
        ...(await seen(`skewwatch_member_up${matcher}`)),
        ...(await seen(`skewwatch_store_up${matcher}`)),
      ].map(keyOf),
    );
    const hosts = new Set(members.map(hostOf));
    daemons = daemons.filter((labels) => watchers.has(keyOf(labels)) || hosts.has(hostOf(labels)));
  }
  // `instance` is often relabelled to a node's name. Thanos and Mimir may have no targets to list.
  const targets = await data<{ activeTargets: { labels: Labels; scrapeUrl: string }[] }>(
    ask,
    'targets?state=active',
  ).catch(() => undefined);
  const scrapeUrls = new Map(targets?.activeTargets?.map(({ labels, scrapeUrl }) => [keyOf(labels), scrapeUrl]));
  const jobs = new Set(targets?.activeTargets?.map(({ labels }) => labels.job));
  const known = daemons.map((labels): KnownDaemon => {
    const { job = '', instance = '' } = labels;
    const url =
      scrapeUrls.get(keyOf(labels))?.replace(/\/metrics(\?.*)?$/, '') ??
      (/:\d+$/.test(instance) ? `${scheme}://${instance}` : '');
    return {
      host: hostOf(labels),
      url: URL.canParse(url) ? url : undefined,
      retired: jobs.has(job) && !scrapeUrls.has(keyOf(labels)),
      cluster: groupBy.flatMap((label) => labels[label] ?? []).join(', '),
      selector: `{job=${JSON.stringify(job)},instance=${JSON.stringify(instance)}}`,
    };
  });
  // Where daemons were relabelled in the span, the same cluster must win for each of them.
  known.sort((a, b) => a.cluster.localeCompare(b.cluster));
  return [...new Map(known.map((daemon) => [`${daemon.selector} ${daemon.host}`, daemon])).values()];
}

/** A target label named `host` pushes the daemon's own aside. */
const hostOf = (labels: Labels) => labels.exported_host ?? labels.host ?? '';

/** Each scrape brackets the daemon's boot: the uptime was read after the scrape began and before it ended. */
export async function anchorToScrapes(
  evidence: Evidence,
  ask: Ask,
  { selector }: KnownDaemon,
  span: Span,
): Promise<void> {
  const samples = (name: string) => query(ask, `${name}${selector}${range(span)}`, span.to);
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
