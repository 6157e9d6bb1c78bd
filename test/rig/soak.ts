import { execFile } from 'node:child_process';
import { closeSync, openSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import * as fc from 'fast-check';
import { startDaemon } from './daemon.ts';
import { fakeClock, libfaketime } from './faketime.ts';
import { freePort, listen, scratchFolder, until } from './processes.ts';
import { prometheus, startPrometheus } from './prometheus.ts';
import { BAD_CONFIGS, FAULTS, HEALTHY_NAME, sickNeeds, startSickTargets } from './sick-targets.ts';
import { watchStarvation } from './starvation.ts';

export const soakNeeds = [prometheus, libfaketime, ...sickNeeds];

const ELECTIONS = 12;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The faults that any daemon of the soak suffers. */
const reloadsOf = (daemon, config) => ({
  reload: () => daemon.reload(config),
  ...Object.fromEntries(Object.entries(BAD_CONFIGS).map(([name, text]) => [name, () => daemon.reload(text)])),
});

/** Puts a pipe in the place of the newest journal file for a while, and asks the events API to read it. */
async function hangDisk({ pid, storage, url }, milliseconds) {
  const folder = `/proc/${pid}/root${storage}`;
  const journalFiles = readdirSync(folder).filter((name) => name.endsWith('.jsonl'));
  const newest = `${folder}/${journalFiles.sort().at(-1)}`;
  await promisify(execFile)('sh', ['-c', 'mkfifo "$0.pipe" && ln "$0" "$0.aside" && mv "$0.pipe" "$0"', newest]);
  const reads = Array.from({ length: 5 }, () => fetch(`${url}/api/v1/events`).then((reply) => reply.arrayBuffer()));
  await Promise.allSettled([...reads, sleep(milliseconds)]);
  const otherEnd = openSync(newest, 'r+');
  renameSync(`${newest}.aside`, newest);
  closeSync(otherEnd);
}

/** An agent whose wall clock and disk are its own, and which also watches every sort of sick target. */
async function startAgent(member, origin, names, sick, otlp) {
  const election = (name) => ({
    name,
    kind: 'http',
    interval: '100ms',
    timeout: '1s',
    members: [{ name: member, url: `${origin}/${name}/${member}` }],
  });
  const { agents: _, ...watched } = sick;
  const config = { ...watched, host: member, elections: [...names.map(election), ...sick.elections] };
  const clock = fakeClock();
  const storage = scratchFolder();
  const daemon = await startDaemon(config, {
    storage,
    // On loopback a daemon answers only to its own names.
    args: [`--web.external-url=http://${HEALTHY_NAME}`],
    wrapper: ['unshare', '-rm', 'sh', '-c', 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"', storage],
    env: { ...clock.env, ...otlp, OTEL_METRIC_EXPORT_INTERVAL: '2000' },
  });
  const filler = `/proc/${daemon.pid}/root${storage}/filler`;
  const troubles = {
    ...reloadsOf(daemon, config),
    step: (roll) => clock.set(roll(-3600, 3600)),
    'reload with another election': () =>
      daemon.reload({ ...config, elections: [...config.elections, election('extra')] }),
    'disk full'() {
      try {
        writeFileSync(filler, Buffer.alloc(17 << 20));
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    'disk freed': () => rmSync(filler, { force: true }),
  };
  return { daemon, troubles };
}

/** A hub that follows the agents by name, beside agents that cannot be reached. */
async function startHub(agents, sick) {
  const urls = [...agents.map(({ daemon }) => `http://${HEALTHY_NAME}:${daemon.port}`), ...sick.agents.urls];
  const config = { host: 'hub', agents: { urls } };
  const daemon = await startDaemon(config);
  return { daemon, troubles: reloadsOf(daemon, config) };
}

/**
 * Two agents, a hub and a real Prometheus under random faults. Half of the elections overlap at each handover, and
 * half never do. Run it through `inOwnNetwork`.
 */
export async function soak(seconds, seed) {
  const rolls = await fc.sample(fc.noBias(fc.nat(1e6)), { seed, numRuns: 200_000 });
  const roll = (min, max) => min + ((max - min) * rolls.pop()) / (1e6 + 1);
  const pick = (values) => values[Math.floor(roll(0, values.length))];
  const sick = await startSickTargets();
  const members = {};
  const server = createServer((request, response) => {
    const member = members[request.url] ?? { leader: false, answers: 0 };
    const body = JSON.stringify({ leader: member.leader });
    if (member.fault) return FAULTS[member.fault](response, body);
    member.answers++;
    response.end(body);
  });
  const origin = `http://${HEALTHY_NAME}:${await listen(server)}`;
  const names = Array.from({ length: ELECTIONS }, (_, i) => `${i % 2 === 0 ? 'split' : 'clean'}${i}`);
  for (const name of names)
    for (const member of 'ab') members[`/${name}/${member}`] = { leader: member === 'a', answers: 0 };
  // One OTLP receiver refuses connections, and the other takes them and never answers.
  const agents = [
    await startAgent('a', origin, names, sick.config, {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}`,
    }),
    await startAgent('b', origin, names, sick.config, {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${sick.silentPort}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
    }),
  ];
  const hub = await startHub(agents, sick.config);
  const daemons = [...agents, hub];
  const monitor = await startPrometheus({ targets: daemons.map(({ daemon }) => daemon), interval: '2s' });
  await monitor.settle(1);

  const began = performance.now();
  const elapsed = () => (performance.now() - began) / 1000;
  const repeat = async (work) => {
    while (elapsed() < seconds && daemons.every(({ daemon }) => daemon.running())) await work();
  };
  const result = { handovers: 0, overlaps: 0, prolonged: 0, missed: [], faults: 0, usage: [] };
  const answered = (member, times) => {
    const enough = member.answers + times;
    return until(() => member.answers >= enough);
  };

  async function handOver(name) {
    const pair = ['a', 'b'].map((member) => members[`/${name}/${member}`]);
    const [old, next] = pair[0].leader ? pair : pair.toReversed();
    pick(pair).fault = pick(Object.keys(FAULTS));
    result.faults++;
    await sleep(roll(500, 3000));
    result.handovers++;
    if (name.startsWith('clean')) {
      [old.leader, next.leader] = [false, true];
      await sleep(roll(1000, 2000));
    }
    for (const member of pair) member.fault = undefined;
    if (name.startsWith('clean')) return sleep(roll(0, 1000));

    const wasStarved = watchStarvation(daemons.map(({ daemon }) => daemon));
    // Slow answers raise the floor, until 16 have come on time.
    await Promise.all(pair.map((member) => answered(member, 18)));
    const since = (performance.timeOrigin + performance.now()) / 1000;
    next.leader = true;
    await Promise.all(pair.map((member) => answered(member, 8)));
    result.overlaps++;
    // On a starved machine only a longer overlap can be proven, so this one goes on until it is.
    if (wasStarved()) result.prolonged++;
    else old.leader = false;
    // When the overlap was last proven, by the scrape's time. The old one's proof can be no later than `since`.
    const provenAt = `max(timestamp(skewwatch_overlap_age_seconds{election="${name}"}) - skewwatch_overlap_age_seconds)`;
    const isProven = async () => (await sleep(500).then(() => monitor.query(`${provenAt} > ${since}`))).length > 0;
    await until(isProven, 60_000).catch(() => result.missed.push(`${name} at ${since}`));
    old.leader = false;
  }

  await Promise.all([
    ...names.map((name) => repeat(() => handOver(name))),
    repeat(async () => {
      pick(Object.values(pick(daemons).troubles))(roll);
      result.faults++;
      await sleep(roll(500, 2500));
    }),
    repeat(async () => {
      await hangDisk(pick(daemons).daemon, roll(1000, 8000));
      result.faults++;
      await sleep(roll(5000, 15_000));
    }),
    // Some of these connections close just as a request leaves.
    repeat(() => sleep(roll(50, 1000)).then(() => server.closeIdleConnections())),
    repeat(async () => {
      const usage = async ({ daemon }) => ({
        mebibytes: (await daemon.value('process_resident_memory_bytes')) / 2 ** 20,
        descriptors: readdirSync(`/proc/${daemon.pid}/fd`).length,
      });
      // A daemon that has just crashed cannot be read. `crashed` tells of it.
      result.usage.push(await Promise.all(daemons.map(usage)).catch(() => result.usage.at(-1)));
      await sleep(1000);
    }),
  ]);
  const crashed = daemons.filter(({ daemon }) => !daemon.running()).map(({ daemon }) => daemon.output().slice(-4000));
  if (crashed.length > 0) return { crashed };
  await monitor.settle(2);
  const paged = await monitor.query('count_over_time(ALERTS{alertname="MultipleLeaders"}[1d])');
  const pages = [...new Set(paged.map((page) => page.labels.election))];
  const { usage, ...counts } = result;
  /** For each daemon, the median reading in each third of the run. */
  const thirds = (field) =>
    daemons.map((_, daemon) =>
      [0, 1, 2].map((third) => {
        const readings = usage.filter((_, i) => Math.floor((3 * i) / usage.length) === third);
        return Math.round(median(readings.map((reading) => reading[daemon][field])));
      }),
    );
  return {
    ...counts,
    crashed,
    unpaged: names.filter((name) => name.startsWith('split') && !pages.includes(name)),
    falsePages: pages.filter((name) => !name.startsWith('split')),
    mebibytes: thirds('mebibytes'),
    descriptors: thirds('descriptors'),
  };
}
