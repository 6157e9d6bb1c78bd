import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { chrony, startChronyd } from '../test/rig/chrony.ts';
import { startDaemon } from '../test/rig/daemon.ts';
import { startMember } from '../test/rig/members.ts';
import { listen, stopAll } from '../test/rig/processes.ts';
import { prometheus, startPrometheus } from '../test/rig/prometheus.ts';
import { cpuSeconds, quantile } from './measure.ts';
import { monotonic } from './members.ts';

export const needs = [prometheus, chrony];
export const long = true;

/** `[elections, scrape interval, share of elections with a handover, seconds of history]` */
const SIZES = JSON.parse(
  process.env.SIZES ?? '[[1000, 15, 0.1, 180], [1000, 15, 1, 180], [3000, 30, 0.1, 180], [10000, 60, 0.1, 240]]',
);

/** What real agents export beside a leader, a former leader and a follower. The fleet is made of copies. */
async function recordAgents() {
  const chronyd = await startChronyd();
  const agents = {};
  for (const role of ['former', 'leader', 'follower']) {
    const member = await startMember(role, role !== 'follower');
    const config = {
      host: 'HOST',
      clock: { ntp_servers: [chronyd.ntp] },
      elections: [{ name: 'ELECTION', kind: 'http', members: [member.config] }],
    };
    const daemon = await startDaemon(config);
    await daemon.until(
      async () => (await daemon.value('skewwatch_clock_offset_seconds')) !== undefined && member.requests > 4,
    );
    if (role === 'former') {
      member.reply = { leader: false };
      await daemon.until(async () => (await daemon.value('skewwatch_is_leader')) === 0);
    }
    const { text } = await daemon.metrics();
    agents[role] = { text: text.replace(/^#.*\n/gm, ''), bytes: text.length, at: monotonic() };
  }
  await stopAll();
  return agents;
}

/** One agent's exposition as of now. In a contested election the lead passes from agent 0 to agent 1 at `handover`. */
function exposition(agents, election, slot, handover) {
  const passed = monotonic() > handover;
  const role = (passed ? ['former', 'leader'] : ['leader'])[slot] ?? 'follower';
  const { text, at } = agents[role];
  const uptimeAt = (moment) => Number(/^skewwatch_uptime_seconds.* (.*)$/m.exec(text)[1]) + moment - at;
  const set = (body, series, moment) => body.replace(series, `$1 ${uptimeAt(moment)}`);
  let body = set(text, /^(skewwatch_uptime_seconds.*) .*$/m, monotonic());
  body = set(body, /^(.*mark="(?:latest_)?end"\}) .*$/gm, role === 'former' ? handover : monotonic());
  if (passed && role === 'leader') body = set(body, /^(.*mark="(?:since|steady|\w*start)"\}) .*$/gm, handover + 0.25);
  return body
    .replaceAll('ELECTION', election)
    .replaceAll('HOST', `${election}-${slot}`)
    .replaceAll(`member="${role}"`, `member="m${slot}"`);
}

async function measure(agents, [count, interval, contested, warmUp]) {
  let handover = Infinity;
  const fleet = createServer((request, response) => {
    const [, election, slot] = request.url.split('/');
    response.end(exposition(agents, `e${election}`, slot, election < count * contested ? handover : Infinity));
  });
  const address = `127.0.0.1:${await listen(fleet)}`;
  const targets = Array.from({ length: count }, (_, e) =>
    [0, 1, 2].map((slot) => ({ address, labels: { instance: `e${e}-${slot}`, __metrics_path__: `/${e}/${slot}` } })),
  ).flat();
  const server = await startPrometheus({ targets, interval: `${interval}s` });
  // An edge can be placed only after a scrape from before it has been evaluated.
  handover = monotonic() + 2 * interval;
  await sleep(Math.max(warmUp, 3 * interval) * 1000);
  const cpu = cpuSeconds(server.pid);
  const rounds = [];
  for (let round = 0; round < 3; round++) {
    await sleep(interval * 1000);
    rounds.push((await server.api('rules')).groups);
  }
  const cpuPerRound = (cpuSeconds(server.pid) - cpu) / rounds.length;
  const broken = rounds
    .flat()
    .flatMap((group) => group.rules)
    .find((rule) => rule.lastError);
  if (broken) throw new Error(`${broken.name}: ${broken.lastError}`);
  if (process.env.PROFILE)
    console.table(
      rounds[2]
        .flatMap((g) => g.rules)
        .sort((a, b) => b.evaluationTime - a.evaluationTime)
        .slice(0, 25),
      ['name', 'evaluationTime'],
    );
  const time = (chosen) =>
    quantile(
      rounds.map((groups) => groups.filter(chosen).reduce((sum, group) => sum + group.evaluationTime, 0)),
      0.5,
    ).toFixed(2);
  const total = async (expression) => (await server.query(expression))[0]?.value ?? 0;
  const row = {
    elections: count,
    scrape: `${interval} s`,
    'history, s': Math.max(warmUp, 3 * interval),
    'with a handover': await total('count(skewwatch:proof_pivot_timestamp_seconds{rank="2"})'),
    'proof, s': time((group) => group.name === 'skewwatch-proof'),
    'all groups, s': time(() => true),
    'CPU s a round, scrapes included': cpuPerRound.toFixed(1),
    'scraped series': await total('sum(scrape_samples_scraped)'),
    'recorded series': await total('count({__name__=~"skewwatch:.*"})'),
    'bytes a scrape': agents.leader.bytes,
    pages: (await server.firing('MultipleLeaders')).length,
  };
  await stopAll();
  return row;
}

export async function run() {
  const agents = await recordAgents();
  const rows = [];
  for (const size of SIZES) rows.push(await measure(agents, size));
  return rows;
}
