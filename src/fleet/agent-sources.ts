import type { Duration } from '../core/time.ts';
import { shown, type Target } from '../systems/access.ts';
import { discoverMembers } from '../systems/discovery/index.ts';
import type { Connection, MemberSource } from '../systems/election-kind.ts';
import { HttpClient } from '../systems/http/client.ts';
import { agentPods } from '../systems/kubernetes/agent-pods.ts';
import { findDaemons, type KnownDaemon } from '../systems/prometheus/daemons.ts';
import type { AgentSource } from './config.ts';
import type { ClusterLabels } from './model.ts';

/** An agent to follow, and how. */
export interface AgentTarget {
  /** Its address, with no login. */
  name: string;
  cluster?: ClusterLabels;
  target: Target;
  interval: Duration;
  timeout: Duration;
  /** It is a node_exporter, read for its host's clock alone. */
  nodeExporter?: { host?: string };
}

export interface AgentFinder extends Connection {
  /** Which of a source's keys it comes from. */
  key: string;
  interval: Duration;
  list(): Promise<AgentTarget[]>;
}

/** An agent is found if Prometheus has had a sample of it within this time. */
const SCRAPED_WITHIN: Duration = 86_400;
const LARGE_REPLY_BYTES = 256 * 1024 * 1024;

function agentAt(source: AgentSource, url: string, found?: { labels?: ClusterLabels }): AgentTarget {
  const {
    urls: _,
    node_exporters: __,
    prometheus,
    discovery,
    kubernetes,
    labels,
    interval,
    timeout,
    allow_unverified_login,
    ...access
  } = source;
  // Anyone who can get an address listed could collect the login, unless a certificate proves who answers.
  const isTrusted = !found || allow_unverified_login || (url.startsWith('https:') && !access.tls?.insecure_skip_verify);
  const cluster = { ...found?.labels, ...labels };
  return {
    name: shown(url),
    cluster: Object.keys(cluster).length > 0 ? cluster : undefined,
    target: isTrusted ? { ...access, url } : { tls: access.tls, url },
    interval,
    timeout,
  };
}

export const listedAgents = (source: AgentSource): AgentTarget[] => [
  ...source.urls.map((url) => agentAt(source, url)),
  ...(source.node_exporters ?? []).map(({ url, host }) => ({
    ...agentAt(source, url.replace(/\/metrics\/?$/, '')),
    nodeExporter: { host },
  })),
];

function throughPrometheus(source: AgentSource, config: NonNullable<AgentSource['prometheus']>): AgentFinder {
  const client = new HttpClient(config);
  const ask = (path: string) => client.json({ path: `/${path}`, maxBytes: LARGE_REPLY_BYTES });
  const search = { scheme: source.tls ? 'https' : 'http', groupBy: config.group_by, selector: config.selector };
  let known: KnownDaemon[] = [];
  return {
    key: 'prometheus',
    interval: config.interval,
    close: () => client.close(),
    async list() {
      known = await findDaemons(ask, { within: SCRAPED_WITHIN, ...search, before: known });
      // The address of one that is no longer scraped may be another program's by now.
      return known.flatMap(({ url, retired, cluster }) =>
        url && !retired ? [agentAt(source, url, { labels: cluster })] : [],
      );
    },
  };
}

export function agentFinders(source: AgentSource): AgentFinder[] {
  const { prometheus, discovery, kubernetes } = source;
  const through = (key: string, members: MemberSource, interval: Duration = 10): AgentFinder => ({
    key,
    interval,
    close: () => members.close(),
    list: async () => (await members.list()).map(({ url }) => agentAt(source, url, {})),
  });
  return [
    prometheus && throughPrometheus(source, prometheus),
    discovery && through('discovery', discoverMembers(discovery), discovery.interval),
    kubernetes && through('kubernetes', agentPods(kubernetes)),
  ].filter((finder) => finder !== undefined);
}
