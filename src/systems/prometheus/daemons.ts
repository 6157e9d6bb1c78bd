import type { Duration } from '../../core/time.ts';
import type { ClusterLabels } from '../../fleet/model.ts';
import { type Ask, data, type Labels, query, range } from './api.ts';

export interface KnownDaemon {
  host: string;
  /** Absent if Prometheus knows no address for it, as when it is only pushed to. */
  url?: string;
  /** Its job is still scraped, but it is not. Its address may be another program's by now. */
  retired: boolean;
  /** It was among the targets when they were last listed. */
  isTarget: boolean;
  cluster: ClusterLabels;
  /** Selects this daemon's series. */
  selector: string;
}

interface Search {
  /** How far back to look from `until`, which is Unix seconds and by default now. */
  within: Duration;
  until?: number;
  /** For a daemon that is known by its `instance` alone. */
  scheme: string;
  groupBy: readonly string[];
  /** Label matchers that its target must meet. */
  selector?: string;
  election?: string;
  /** Found earlier. Each stays for as long as it is a target, however long it has been down. */
  before?: readonly KnownDaemon[];
}

const selectorOf = ({ job = '', instance = '' }: Labels) =>
  `{job=${JSON.stringify(job)},instance=${JSON.stringify(instance)}}`;

/** The daemons scraped in a span. With an election, those that watched it and those on its members' hosts. */
export async function findDaemons(
  ask: Ask,
  { within, until, scheme, groupBy, selector, election, before = [] }: Search,
): Promise<KnownDaemon[]> {
  const seen = async (series: string) =>
    (await query(ask, `last_over_time(${series}${range(within)})`, until)).map(({ metric }) => metric);
  // The span may reach back to release 0.1, whose daemons exported `skewwatch_host_info`.
  let daemons = await seen(
    `{__name__=~"skewwatch_(daemon|host)_info",${(selector ?? '').trim().replace(/^\{(.*)\}$/s, '$1')}}`,
  );
  if (election !== undefined) {
    const matcher = `{election=~${JSON.stringify(`${election.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(/.*)?`)}}`;
    const members = await seen(`skewwatch_member_info${matcher}`);
    const watchers = new Set(
      [
        ...members,
        ...(await seen(`skewwatch_member_up${matcher}`)),
        ...(await seen(`skewwatch_store_up${matcher}`)),
      ].map(selectorOf),
    );
    const hosts = new Set(members.map(hostOf));
    daemons = daemons.filter((labels) => watchers.has(selectorOf(labels)) || hosts.has(hostOf(labels)));
  }
  // `instance` is often relabelled to a node's name. Thanos and Mimir may have no targets to list.
  const targets = await data<{ activeTargets: { labels: Labels; scrapeUrl: string }[] }>(
    ask,
    'targets?state=active',
  ).catch(() => undefined);
  const targetUrls = new Map(
    targets?.activeTargets?.map(({ labels, scrapeUrl }) => [
      selectorOf(labels),
      scrapeUrl.replace(/\/metrics(\?.*)?$/, ''),
    ]),
  );
  const jobs = new Set(targets?.activeTargets?.map(({ labels }) => labels.job));
  const known = daemons.map((labels): KnownDaemon => {
    const { job = '', instance = '' } = labels;
    const url = targetUrls.get(selectorOf(labels)) ?? (/:\d+$/.test(instance) ? `${scheme}://${instance}` : '');
    return {
      host: hostOf(labels),
      url: URL.canParse(url) ? url : undefined,
      retired: jobs.has(job) && !targetUrls.has(selectorOf(labels)),
      isTarget: targetUrls.has(selectorOf(labels)),
      cluster: Object.fromEntries(groupBy.flatMap((label) => (labels[label] ? [[label, labels[label]]] : []))),
      selector: selectorOf(labels),
    };
  });
  const found = new Set(known.map(({ selector }) => selector));
  const isStillTarget = ({ selector, isTarget }: KnownDaemon) => (targets ? targetUrls.has(selector) : isTarget);
  for (const daemon of before)
    if (isStillTarget(daemon) && !found.has(daemon.selector))
      known.push({ ...daemon, url: targetUrls.get(daemon.selector) ?? daemon.url });
  // Where daemons were relabelled in the span, the same cluster must win for each of them.
  known.sort((a, b) => JSON.stringify(a.cluster).localeCompare(JSON.stringify(b.cluster)));
  return [...new Map(known.map((daemon) => [`${daemon.selector} ${daemon.host}`, daemon])).values()];
}

/** A target label named `host` pushes the daemon's own aside. */
const hostOf = (labels: Labels) => labels.exported_host ?? labels.host ?? '';
