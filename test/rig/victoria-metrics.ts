import { stringify } from 'yaml';
import { debianTesting } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';
import { shippedRules } from './prometheus.ts';

export const victoriaMetrics = debianTesting('victoria-metrics');

/** VictoriaMetrics, which scrapes the targets, and vmalert with the shipped rules. Both keep their default delays. */
export async function startVictoriaMetrics({ targets, interval = '1s', rules = shippedRules, alertmanager }) {
  const [storage, ruler] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const url = `http://${storage}`;
  const static_configs = targets.map(({ address, labels = {} }) => ({ targets: [address], labels }));
  const scrapes = {
    global: { scrape_interval: interval },
    scrape_configs: [{ job_name: 'skewwatch', static_configs }],
  };
  const server = start(victoriaMetrics.bin('victoria-metrics'), [
    `-httpListenAddr=${storage}`,
    `-storageDataPath=${scratchFolder()}`,
    `-promscrape.config=${scratchFile('scrapes.yml', stringify(scrapes))}`,
  ]);
  await server.until(async () => (await fetch(`${url}/health`)).ok);
  const vmalert = start(victoriaMetrics.bin('vmalert'), [
    `-httpListenAddr=${ruler}`,
    `-rule=${rules}`,
    `-evaluationInterval=${interval}`,
    `-datasource.url=${url}`,
    `-remoteWrite.url=${url}`,
    alertmanager ? `-notifier.url=http://${alertmanager.address}` : '-notifier.blackhole',
  ]);
  const data = async (address) => (await (await fetch(address)).json()).data;
  await vmalert.until(() => data(`http://${ruler}/api/v1/rules`));
  return {
    ...vmalert,
    url,
    /** vmalert's own API, which follows that of Prometheus for `rules` and `alerts`. */
    api: (path) => data(`http://${ruler}/api/v1/${path}`),
    query: async (query) =>
      (await data(`${url}/api/v1/query?${new URLSearchParams({ query })}`)).result.map(({ metric, value }) => ({
        labels: metric,
        value: Number(value[1]),
      })),
    firing: async (name) =>
      (await data(`http://${ruler}/api/v1/alerts`)).alerts.filter(
        (alert) => alert.state === 'firing' && (!name || alert.name === name),
      ),
  };
}
