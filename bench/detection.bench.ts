import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { startDaemon } from '../test/rig/daemon.ts';
import { onStop, scratchFile } from '../test/rig/processes.ts';
import { prometheus, shippedRules, startPrometheus } from '../test/rig/prometheus.ts';
import { startVictoriaMetrics, victoriaMetrics } from '../test/rig/victoria-metrics.ts';
import { median, quantile } from './measure.ts';
import { FOREVER, monotonic, startMembers } from './members.ts';

export const needs = [prometheus, victoriaMetrics];
export const long = true;

const ROWS = [
  { name: 'polled at the default interval', least: 0.6, most: 2 },
  { name: 'polled every 20 ms', least: 0.06, most: 2, interval: '20ms' },
  { name: 'reporting their own edges', least: 0.02, most: 2, edges: true },
  { name: 'the same', least: 0.01, most: 0.02, edges: true },
  { name: 'answering in 200 to 900 ms', least: 5, most: 5, takesMs: [200, 900] },
  { name: 'agents stopped 900 ms of each second', least: 10, most: 10, starved: true },
];
const SCRAPE = 15;
const ROUNDS = Number(process.env.ROUNDS ?? 8);
/** Each overlap follows a quiet minute, so each has a page of its own. */
const ROUND = 76;
const SPREAD = 5;
/** For each row. An election with clean handovers has five in a round. */
const [OVERLAPPING, CLEAN] = [25, 5];
const WARM_UP = 90;
/** A scrape, an evaluation, and vmalert's delays. */
const COOL_DOWN = 70;

const counting = 'count by (election) (skewwatch_is_leader == 1) > 1';
const gaugeRules = [
  { alert: 'Count', expr: counting },
  { alert: 'CountFor30s', expr: counting, for: '30s' },
];

/** Every other overlap is the row's least, and every other gap is zero: those are the hard ones. */
function planElection(row, name, clean, begin) {
  const each = clean ? OVERLAPPING / CLEAN : 1;
  const handovers = Array.from({ length: ROUNDS * each }, (_, turn) => {
    const spread = turn % 2 === 0 ? 0 : Math.random();
    return {
      at: begin + (turn * ROUND) / each + Math.random() * SPREAD,
      overlap: clean ? -spread : row.least * (row.most / row.least) ** spread,
    };
  });
  const tenures = { a: [[0, FOREVER]], b: [] };
  handovers.forEach(({ at, overlap }, turn) => {
    const [from, to] = turn % 2 === 0 ? ['a', 'b'] : ['b', 'a'];
    tenures[from].at(-1)[1] = at + overlap;
    tenures[to].push([at, FOREVER]);
  });
  return { row, name, clean, handovers, tenures };
}

function starve(daemon) {
  const cycle = setInterval(() => {
    daemon.signal('SIGSTOP');
    setTimeout(() => daemon.signal('SIGCONT'), 900);
  }, 1000);
  onStop(() => clearInterval(cycle));
}

/** Watches the hub's metrics until a moment. Gives each page's election, when it first showed, and its last length. */
async function watchPages(hub, end) {
  const pages = new Map();
  while (monotonic() < end) {
    const text = await (await fetch(`${hub.url}/metrics`)).text();
    const now = monotonic();
    const newest = new Map();
    for (const [, election, id] of text.matchAll(/^skewwatch_overlap_age_seconds\{election="(\w+)",overlap="(\w+)"/gm))
      newest.set(election, pages.getOrInsert(id, { id, election, shownAt: now }));
    for (const [, election, length] of text.matchAll(/^skewwatch_overlap_seconds\{election="(\w+)"\} (\S+)/gm))
      newest.get(election).length = Number(length);
    await sleep(400);
  }
  return [...pages.values()];
}

export async function run() {
  const begin = monotonic() + WARM_UP;
  const toUnix = Date.now() / 1000 - monotonic();
  const elections = ROWS.flatMap((row, r) =>
    Array.from({ length: OVERLAPPING + CLEAN }, (_, i) => planElection(row, `r${r}e${i}`, i >= OVERLAPPING, begin)),
  );
  const agents = [];
  for (const [r, row] of ROWS.entries()) {
    const own = elections.filter((election) => election.row === row);
    const { edges, takesMs, interval } = row;
    const script = own.flatMap(({ name, tenures }) =>
      ['a', 'b'].map((member) => [`/${name}/${member}`, { tenures: tenures[member], edges, takesMs }]),
    );
    const origin = await startMembers(Object.fromEntries(script));
    for (const member of ['a', 'b']) {
      const configs = own.map(({ name }) => ({
        name,
        kind: 'http',
        interval,
        members: [{ name: member, url: `${origin}/${name}/${member}` }],
      }));
      agents.push({ ...(await startDaemon({ host: `${member}${r}`, elections: configs })), row });
    }
  }
  const hub = await startDaemon({ host: 'hub', agents: { urls: agents.map(({ url }) => url) } });
  const scraping = { targets: [hub, ...agents], interval: `${SCRAPE}s` };
  const gauges = scratchFile('gauges.yml', stringify({ groups: [{ name: 'gauges', rules: gaugeRules }] }));
  const [server, victoria] = await Promise.all([
    startPrometheus({ ...scraping, rules: [shippedRules, gauges] }),
    startVictoriaMetrics(scraping),
  ]);
  for (const agent of agents) {
    if (!agent.row.starved) continue;
    starve(agent);
    await sleep(Math.random() * 1000);
  }
  if (monotonic() > begin - 5) throw new Error('the machine is too busy: the servers did not start in time');
  const pages = await watchPages(hub, begin + (ROUNDS - 1) * ROUND + SPREAD + 10 + COOL_DOWN);

  const pagedBy = async ({ query }) => {
    const firing = await query('count_over_time(ALERTS{alertname="MultipleLeaders",alertstate="firing"}[1d])');
    return new Set(firing.map(({ labels }) => labels.overlap));
  };
  const pageOf = ({ name, at }) =>
    pages.find(({ election, shownAt }) => election === name && shownAt > at && shownAt < at + 30);
  const paged = (ids) => (handover) => ids.has(pageOf(handover)?.id);
  const firedAfter = async (alert) => {
    const { result } = await server.api('query', { query: `ALERTS{alertname="${alert}",alertstate="firing"}[1d]` });
    const times = (name) => result.filter(({ metric }) => metric.election === name).flatMap(({ values }) => values);
    return ({ name, at, overlap }) =>
      times(name).some(
        ([time]) => time >= at + toUnix && time < at + toUnix + Math.max(0, overlap) + (overlap > 0 ? 2 : 1) * SCRAPE,
      );
  };
  const detectors = {
    'on Prometheus': paged(await pagedBy(server)),
    'on VictoriaMetrics': paged(await pagedBy(victoria)),
    'count > 1': await firedAfter('Count'),
    'count > 1 for 30s': await firedAfter('CountFor30s'),
  };
  const handoversOf = (row, clean) =>
    elections
      .filter((election) => election.row === row && election.clean === clean)
      .flatMap(({ name, handovers }) => handovers.map((handover) => ({ name, ...handover })));
  return ROWS.map((row) => {
    const proven = handoversOf(row, false).flatMap((handover) =>
      pageOf(handover) ? [{ ...handover, ...pageOf(handover) }] : [],
    );
    const shortfalls = proven.map(({ overlap, length }) => Math.round(1000 * (overlap - length)));
    const scores = Object.entries(detectors).map(([name, detected]) => {
      const [caught, mistaken] = [false, true].map((clean) => handoversOf(row, clean).filter(detected).length);
      return [name, `${caught}, ${mistaken} false`];
    });
    return {
      members: row.name,
      overlaps: `${ROUNDS * OVERLAPPING} of ${row.least} to ${row.most} s`,
      ...Object.fromEntries(scores),
      'short by, ms: median, worst, least': `${median(shortfalls)}, ${Math.max(...shortfalls)}, ${Math.min(...shortfalls)}`,
      "p99 s from its end to the hub's /metrics": Number(
        quantile(
          proven.map(({ at, overlap, shownAt }) => shownAt - at - overlap),
          0.99,
        )?.toFixed(2),
      ),
    };
  });
}
