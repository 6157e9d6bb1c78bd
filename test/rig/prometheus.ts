import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { areas, defaultRuleOptions, ruleGroups, toYaml } from '../../src/cli/rules/render.ts';
import { debian, debianTesting } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';

export const prometheus = debianTesting('prometheus', 'promtool');
/** The oldest that the rules are run on. */
export const prometheus2 = debian('prometheus');

export const shippedRules = fileURLToPath(new URL('../../alerts/*.rules.yml', import.meta.url));

export const rulesWith = (thresholds) =>
  scratchFile('rules.yml', toYaml({ groups: ruleGroups(Object.values(areas), { ...defaultRuleOptions, thresholds }) }));

/** A real Prometheus with the shipped rules, or with other `thresholds` in seconds. A target is a daemon, or `{ address, labels }`. */
export async function startPrometheus({
  targets,
  interval = '1s',
  thresholds = undefined,
  rules = [thresholds ? rulesWith(thresholds) : shippedRules],
  config = {},
  storage = scratchFolder(),
  args = [],
  env = {},
  build = prometheus,
  startTimeout = undefined,
}) {
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const statics = targets.map((target) => ({ targets: [target.address], labels: target.labels ?? {} }));
  const file = scratchFile(
    'prometheus.yml',
    stringify({
      global: { scrape_interval: interval, evaluation_interval: interval },
      rule_files: rules,
      scrape_configs: [{ job_name: 'skewwatch', static_configs: statics }],
      ...config,
    }),
  );
  const flags = [`--config.file=${file}`, `--web.listen-address=${address}`, `--storage.tsdb.path=${storage}`];
  const server = start(build.bin('prometheus'), [...flags, ...args], { env: { ...build.env, ...env } });

  async function api(path, parameters = {}) {
    const reply = await (await fetch(`${url}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    if (reply.status !== 'success') throw new Error(`${path}: ${reply.error}`);
    return reply.data;
  }
  const query = async (expression) =>
    (await api('query', { query: expression })).result.map((r) => ({ labels: r.metric, value: Number(r.value[1]) }));
  const newest = async (expression) => (await query(expression))[0]?.value ?? 0;

  await server.until(async () => (await newest('count(up)')) >= targets.length, startTimeout);
  return {
    ...server,
    url,
    api,
    query,
    /** Drops every target. What was scraped can still be queried. */
    async stopScraping() {
      writeFileSync(file, '{}');
      server.signal('SIGHUP');
      await server.until(async () => (await api('targets')).activeTargets.length === 0);
    },
    /** The alerts firing now, with labels and annotations. */
    firing: async (name) =>
      (await api('alerts')).alerts.filter((a) => a.state === 'firing' && (!name || a.labels.alertname === name)),
    /** The names of all alerts that have fired since the start. */
    everFired: async () =>
      (await query('count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))'))
        .map((series) => series.labels.alertname)
        .sort(),
    /** Waits until every target has been scraped, and every rule evaluated, `rounds` more times. */
    async settle(rounds = 3) {
      for (let round = 0; round < rounds; round++) {
        const since = await newest('vector(time())');
        await server.until(async () => (await newest('min(timestamp(up))')) > since);
        const scraped = await newest('vector(time())');
        await server.until(async () =>
          (await api('rules')).groups.every((group) => Date.parse(group.lastEvaluation) / 1000 > scraped),
        );
      }
    },
  };
}
