import { createWriteStream } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { areas, ruleGroups } from '../src/cli/rules/render.ts';
import { chrony, startChronyd } from '../test/rig/chrony.ts';
import { startDaemon } from '../test/rig/daemon.ts';
import { startHub } from '../test/rig/hub.ts';
import { startMember } from '../test/rig/members.ts';
import { listen, scratchFolder, stopAll } from '../test/rig/processes.ts';
import { prometheus, startPrometheus } from '../test/rig/prometheus.ts';
import { promtool } from '../test/rig/promtool.ts';
import { cpuSeconds, median } from './measure.ts';

export const needs = [prometheus, chrony];
export const long = true;

/** `[elections, scrape interval, seconds of history]`. A history of hours is not scraped, but written beforehand. */
const SIZES = JSON.parse(process.env.SIZES ?? '[[1000, 15, 60], [10000, 60, 0], [100, 15, 86400]]');
const WITH_OVERLAP = 0.01;

const rules = ruleGroups(Object.values(areas)).flatMap((group) => group.rules);

/** What real daemons export: three agents, and their hub before and after an overlap. The fleet is made of copies. */
async function recordDaemons() {
  const chronyd = await startChronyd();
  const members = await Promise.all([0, 1, 2].map((slot) => startMember(`m${slot}`, slot === 0)));
  const agents = await Promise.all(
    members.map(({ config }) =>
      startDaemon({
        host: `ELECTION-${config.name}`,
        clock: { ntp_servers: [chronyd.ntp] },
        elections: [{ name: 'ELECTION', kind: 'http', members: [config] }],
      }),
    ),
  );
  const hub = await startHub(agents);
  const lines = async (daemon) => (await daemon.metrics()).text.split('\n').filter((line) => /^\w/.test(line));
  const verdicts = async () => (await lines(hub)).filter((line) => line.includes('ELECTION'));
  for (const agent of agents)
    await agent.until(async () => (await agent.value('skewwatch_clock_offset_seconds')) !== undefined);
  await hub.until(async () => (await hub.value('skewwatch_election_judged_members')) === 3);
  const recorded = { agents: await Promise.all(agents.map(lines)), calm: await verdicts() };
  members[1].reply = { leader: true };
  await hub.until(async () => (await hub.value('skewwatch_overlap_age_seconds')) !== undefined);
  const split = (await verdicts()).map((line) => line.replace(/overlap="\w+"/, 'overlap="ELECTION"'));
  await stopAll();
  return { ...recorded, split };
}

const copy = (lines, election) => `${lines.join('\n').replaceAll('ELECTION', `e${election}`)}\n`;

/** A day of the series that some rule looks back at for that long, as blocks in a new storage folder. */
async function writeHistory(daemons, count, interval, seconds) {
  const lookedBackAt = (line) => rules.some(({ expr }) => new RegExp(`${/^\w+/.exec(line)}\\[1[dh]\\]`).test(expr));
  const now = Math.floor(Date.now() / 1000);
  function* text() {
    for (const [slot, lines] of daemons.agents.entries())
      for (const line of lines.filter(lookedBackAt))
        for (let election = 0; election < count; election++) {
          const target = `{job="skewwatch",instance="e${election}-${slot}",`;
          const sample = copy([line.replace('{', target)], election).trim();
          yield Array.from(
            { length: seconds / interval },
            (_, i) => `${sample} ${now - seconds + i * interval}\n`,
          ).join('');
        }
    yield '# EOF\n';
  }
  const [file, storage] = [join(scratchFolder(), 'history'), scratchFolder()];
  await pipeline(text, createWriteStream(file));
  const { code, output } = await promtool([
    'tsdb',
    'create-blocks-from',
    '--max-block-duration=60h',
    'openmetrics',
    file,
    storage,
  ]);
  if (code !== 0) throw new Error(output);
  return storage;
}

/** Evaluates each rule once, one after another, and gives what each cost. */
async function evaluateAll(server, time) {
  const costs = [];
  for (const { alert, expr } of rules) {
    const [cpu, began] = [cpuSeconds(server.pid), performance.now()];
    const { result } = await server.api('query', { query: expr, time });
    const wall = (performance.now() - began) / 1000;
    costs.push({ alert, alerts: result.length, wall, cpu: cpuSeconds(server.pid) - cpu });
  }
  return costs;
}

async function measure(daemons, [count, interval, history]) {
  const elections = Array.from({ length: count }, (_, election) => election);
  const ofHub = elections.map((e) => copy(e < count * WITH_OVERLAP ? daemons.split : daemons.calm, e)).join('');
  const fleet = createServer((request, response) => {
    const [, election, slot] = request.url.split('/');
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    response.end(election === 'hub' ? ofHub : copy(daemons.agents[slot], election));
  });
  const address = `127.0.0.1:${await listen(fleet)}`;
  const target = (instance, path) => ({ address, labels: { instance, __metrics_path__: path } });
  const targets = [
    target('hub', '/hub'),
    ...elections.flatMap((e) => [0, 1, 2].map((slot) => target(`e${e}-${slot}`, `/${e}/${slot}`))),
  ];
  const isWritten = history > 3600;
  const storage = isWritten ? await writeHistory(daemons, count, interval, history) : scratchFolder();
  const server = await startPrometheus({
    targets,
    interval: `${interval}s`,
    storage,
    rules: [],
    startTimeout: 600_000,
  });
  await sleep((isWritten ? interval : history) * 1000);
  const time = Date.now() / 1000;
  const total = async (query) => (await server.api('query', { query, time })).result[0]?.value[1];
  if (Number(await total('count(up == 1)')) < targets.length) throw new Error('Some scrapes failed');

  // With the scrapes ended, all of Prometheus's CPU time goes to the rules.
  await server.stopScraping();
  const rounds = [];
  for (let round = 0; round < (count < 10_000 ? 3 : 1); round++) rounds.push(await evaluateAll(server, time));
  const spent = (unit, isChosen = () => true) =>
    median(rounds.map((round) => round.filter(isChosen).reduce((sum, rule) => sum + rule[unit], 0))).toFixed(2);
  const isPage = ({ alert }) => alert === 'MultipleLeaders';
  const row = {
    elections: count,
    'scrape, s': interval,
    'history, s': history,
    series: Number(await total('sum(scrape_samples_scraped)')),
    'series of an agent': Math.max(...daemons.agents.map((lines) => lines.length)),
    'all rules, s': spent('wall'),
    'all rules, CPU s': spent('cpu'),
    'clock rules': spent('cpu', ({ alert }) => alert.includes('Clock')),
    MultipleLeaders: spent('cpu', isPage),
    pages: rounds[0].filter(isPage).reduce((sum, { alerts }) => sum + alerts, 0),
  };
  await stopAll();
  return row;
}

export async function run() {
  const daemons = await recordDaemons();
  const rows = [];
  for (const size of SIZES) rows.push(await measure(daemons, size));
  return rows;
}
