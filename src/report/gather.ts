import { ProbeError } from '../core/probe.ts';
import type { Duration } from '../core/time.ts';
import { UserError } from '../core/user-error.ts';
import { printable, some } from '../findings/words.ts';
import { LOOKBACK } from '../fleet/causes.ts';
import { clusterKey, Evidence } from '../fleet/evidence.ts';
import { merge, presentOf } from '../fleet/merge.ts';
import type { Span, Time } from '../fleet/model.ts';
import { shown, type Target } from '../systems/access.ts';
import type { Access } from '../systems/fields.ts';
import { findDaemons, type KnownDaemon } from '../systems/prometheus/daemons.ts';
import { reportOn } from './findings.ts';
import type { IncidentReport } from './model.ts';
import { firedAlerts } from './sources/alerts.ts';
import { readDaemon } from './sources/daemon.ts';
import { readerNow } from './sources/daemon-api.ts';
import { filesOf, readFiles } from './sources/files.ts';
import { anchorToScrapes, prometheusNow } from './sources/prometheus.ts';
import { withServer } from './sources/remote.ts';

export type When = { ago: Duration } | { at: Time };

export interface Request {
  /** Daemons' URLs, and paths. */
  sources: string[];
  /** How to get into the daemons. */
  access: Access;
  prometheus?: Target;
  /** The alerts to ask Prometheus about. */
  alertNames?: readonly string[];
  /** The target labels that tell one cluster from another. */
  groupBy?: string[];
  election?: string;
  since?: When;
  until?: When;
  timeout: Duration;
  progress(line: string): void;
}

const AT_ONCE = 8;
/** The raw scrapes of a whole fleet are too many to fetch without a limit. */
const PROMETHEUS_SPAN: Duration = 3600;

export const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);

async function eachAtOnce<Item>(items: readonly Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

function windowOf({ since, until, prometheus }: Request, now: Time): Partial<Span> {
  const resolve = (when?: When) => when && ('ago' in when ? now - when.ago : when.at);
  const to = resolve(until);
  return { from: resolve(since) ?? (prometheus && (to ?? now) - PROMETHEUS_SPAN), to };
}

/** Each host once for each address, since an address can pass from one host to another. A URL that was given wins. */
function daemonsToAsk(known: readonly KnownDaemon[], urls: readonly string[]): Partial<KnownDaemon>[] {
  const given = new Map(urls.map((url) => [shown(url), url]));
  const unknown = new Map(given);
  const daemons = new Map<string, KnownDaemon>();
  for (const daemon of known) {
    const address = daemon.url ? shown(daemon.url) : '';
    const key = `${address} ${daemon.host}`;
    const retired = daemon.retired && !given.has(address) && daemons.get(key)?.retired !== false;
    daemons.set(key, { ...daemon, url: given.get(address) ?? daemon.url, retired });
    unknown.delete(address);
  }
  return [...daemons.values(), ...[...unknown.values()].map((url) => ({ url }))];
}

/** Reads every source and makes the report. A daemon that cannot be read is named in it. */
export async function gather(request: Request): Promise<IncidentReport> {
  const { sources, access, prometheus, groupBy = [], election, timeout, progress } = request;
  const evidence = new Evidence();
  const journals = await filesOf(sources.filter((source) => !isUrl(source)));
  const fatal = (error: ProbeError) => {
    throw new UserError(`Prometheus at ${shown(prometheus?.url ?? '')}: ${error.message}`);
  };
  const now = prometheus ? await withServer(prometheus, timeout, prometheusNow).catch(fatal) : readerNow();
  const { from, to } = windowOf(request, now);
  if (from !== undefined && from >= (to ?? now))
    throw new UserError('--since: expected a time before --until and before now');

  const scraped: Span = { from: (from ?? 0) - LOOKBACK, to: Math.min(now, (to ?? now) + LOOKBACK) };
  const scheme = access.tls ? 'https' : 'http';
  const known = prometheus
    ? await withServer(prometheus, timeout, (ask) =>
        findDaemons(ask, { within: scraped.to - scraped.from, until: scraped.to, scheme, groupBy, election }),
      ).catch(fatal)
    : [];
  if (prometheus && known.length === 0 && sources.length === 0) {
    const watching = election === undefined ? '' : ` that watched the election "${election}"`;
    throw new UserError(`Prometheus scraped no skewwatch${watching} in that time; check the name, or widen --since`);
  }
  const daemons = daemonsToAsk(known, sources.filter(isUrl));
  const areSeveral = new Set(daemons.flatMap(({ cluster }) => (cluster ? clusterKey(cluster) : []))).size > 1;
  const clusters = new Map(areSeveral ? known.map(({ host, cluster }) => [host, cluster]) : []);
  const hasSecret = Boolean(access.password_file ?? access.bearer_token_file);

  let done = 0;
  const step = (line: string) => progress(`[${++done}/${journals.length + daemons.length}] ${printable(line)}`);
  for (const { name, files } of journals) {
    await readFiles(evidence, name, files, (host) => clusters.get(host));
    step(`read ${name}`);
  }
  await eachAtOnce(daemons, async ({ url, host, retired, cluster }) => {
    const name = url && host ? `${host} (${shown(url)})` : url ? shown(url) : host;
    const clusterOf = (own: string) => (areSeveral ? (cluster ?? clusters.get(own)) : undefined);
    try {
      if (!url) throw new ProbeError('not_found', 'Prometheus has no address for it; give its URL or its journal');
      if (retired && hasSecret) {
        throw new ProbeError(
          'not_found',
          'Prometheus no longer scrapes that address, so no credentials go there; give its URL or its journal',
        );
      }
      await withServer({ ...access, url }, timeout, (ask) =>
        readDaemon(evidence, ask, now - scraped.from, clusterOf, host),
      );
      step(`read ${name}`);
    } catch (error) {
      const line = `The daemon ${name} could not be reached: ${(error as ProbeError).message}.`;
      evidence.gaps.push(line);
      step(line);
    }
  });
  if (evidence.readers.size === 0) throw new UserError('No source could be read.');

  if (prometheus) {
    progress("aligning hosts on Prometheus's scrapes");
    await eachAtOnce(known, (daemon) =>
      withServer(prometheus, timeout, (ask) => anchorToScrapes(evidence, ask, daemon, scraped)).catch(
        (error: ProbeError) => {
          evidence.gaps.push(`The scrapes of ${daemon.host} could not be read from Prometheus: ${error.message}.`);
        },
      ),
    );
  }

  const timeline = merge(evidence, { ...windowOf(request, presentOf(evidence) ?? now), election });
  if (from !== undefined && timeline.from === timeline.to)
    throw new UserError('--since: all that was read is older than that');
  if (
    election !== undefined &&
    evidence.gaps.length === 0 &&
    !timeline.groups.some(({ kind }) => kind === 'election')
  ) {
    const names = [...evidence.groups.values()].filter(({ kind }) => kind === 'election').map(({ name }) => name);
    throw new UserError(
      `--election: "${election}" is in no journal that was read. They have: ${printable(some([...new Set(names)], 20)) || 'none'}`,
    );
  }
  const { alertNames } = request;
  if (!prometheus || !alertNames) return reportOn(timeline);
  // An alert fires some time after its fault, and so perhaps after the window.
  const afterwards = { from: timeline.from, to: scraped.to };
  const alerts = await withServer(prometheus, timeout, (ask) => firedAlerts(ask, alertNames, afterwards)).catch(
    (error: ProbeError) => `When the alerts fired could not be read from Prometheus: ${error.message}.`,
  );
  const report = reportOn(timeline);
  if (typeof alerts === 'string') return { ...report, unseen: [alerts, ...report.unseen] };
  const isWanted = (name?: string) =>
    election === undefined || name === undefined || `${name}/`.startsWith(`${election}/`);
  return { ...report, alerts: alerts.filter((alert) => isWanted(alert.election)) };
}
