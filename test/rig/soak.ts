import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { startDaemon } from './daemon.ts';
import { fakeClock, libfaketime } from './faketime.ts';
import { freePort, listen, scratchFolder, until } from './processes.ts';
import { prometheus, startPrometheus } from './prometheus.ts';

export const soakNeeds = [prometheus, libfaketime];

const ELECTIONS = 12;

const FAULTS = {
  hang: () => {},
  reset: (response) => response.destroy(),
  garbage: (response) => response.socket.end('\x00\xff<not http>'),
  nonsense: (response) => response.end('{"leader": "maybe"'),
  async drip(response, body) {
    for (const char of body) if (!response.destroyed) await sleep(50, response.write(char));
    response.end();
  },
};

/** An agent whose wall clock and disk are its own, and whose OTLP endpoint is dead. */
async function startAgent(member, origin, names, keys) {
  const election = (name) => ({
    name,
    kind: 'http',
    interval: '100ms',
    timeout: '1s',
    ...keys,
    members: [{ name: member, url: `${origin}/${name}/${member}` }],
  });
  const config = { host: member, elections: names.map(election) };
  const clock = fakeClock();
  const storage = scratchFolder();
  const daemon = await startDaemon(config, {
    storage,
    wrapper: ['unshare', '-rm', 'sh', '-c', 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"', storage],
    env: {
      ...clock.env,
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}`,
      OTEL_METRIC_EXPORT_INTERVAL: '2000',
    },
  });
  const filler = `/proc/${daemon.pid}/root${storage}/filler`;
  const troubles = {
    step: (roll) => clock.set(roll(-3600, 3600).toFixed(3)),
    reload: () => daemon.reload(config),
    'reload with another election': () =>
      daemon.reload({ ...config, elections: [...config.elections, election('extra')] }),
    'reload of a bad file': () => daemon.reload('elections: ['),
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

/**
 * Two agents and a real Prometheus under random faults. Half of the elections overlap at each handover, and half never
 * do. `keys` are added to each election's config.
 */
export async function soak(seconds, seed, keys = {}) {
  const rolls = fc.sample(fc.noBias(fc.nat(1e6)), { seed, numRuns: 200_000 });
  const roll = (min, max) => min + ((max - min) * rolls.pop()) / (1e6 + 1);
  const pick = (values) => values[Math.floor(roll(0, values.length))];
  const members = {};
  const server = createServer((request, response) => {
    const member = members[request.url] ?? { leader: false, answers: 0 };
    const body = JSON.stringify({ leader: member.leader });
    if (member.fault) return FAULTS[member.fault](response, body);
    member.answers++;
    response.end(body);
  });
  const origin = `http://127.0.0.1:${await listen(server)}`;
  const names = Array.from({ length: ELECTIONS }, (_, i) => `${i % 2 === 0 ? 'split' : 'clean'}${i}`);
  for (const name of names)
    for (const member of 'ab') members[`/${name}/${member}`] = { leader: member === 'a', answers: 0 };
  const agents = [await startAgent('a', origin, names, keys), await startAgent('b', origin, names, keys)];
  const monitor = await startPrometheus({ targets: agents.map((agent) => agent.daemon), interval: '2s' });
  await monitor.settle(1);

  const began = performance.now();
  const elapsed = () => (performance.now() - began) / 1000;
  const repeat = async (work) => {
    while (elapsed() < seconds && agents.every(({ daemon }) => daemon.running())) await work();
  };
  const result = { handovers: 0, overlaps: 0, missed: [], faults: 0, usage: [] };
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

    // The floor is two intervals and the scrapes' durations. Counting answers keeps the overlap above it on a slow machine too.
    await Promise.all(pair.map((member) => answered(member, 2)));
    const from = Date.now() / 1000;
    next.leader = true;
    await Promise.all(pair.map((member) => answered(member, 8)));
    old.leader = false;
    result.overlaps++;
    const proof = `last_over_time(skewwatch:proven_overlap_end_timestamp_seconds{election="${name}"}[1m]) > ${from}`;
    await until(async () => (await sleep(500, monitor.query(proof))).length > 0, 45_000).catch(() =>
      result.missed.push(`${name} at ${from}`),
    );
  }

  await Promise.all([
    ...names.map((name) => repeat(() => handOver(name))),
    repeat(async () => {
      pick(Object.values(pick(agents).troubles))(roll);
      result.faults++;
      await sleep(roll(500, 2500));
    }),
    repeat(async () => {
      const { daemon } = agents[0];
      const mebibytes = (await daemon.value('process_resident_memory_bytes')) / 2 ** 20;
      result.usage.push({ mebibytes, descriptors: readdirSync(`/proc/${daemon.pid}/fd`).length });
      await sleep(1000);
    }),
  ]);
  const crashed = agents.filter(({ daemon }) => !daemon.running()).map(({ daemon }) => daemon.output().slice(-2000));
  await monitor.settle(2);
  const paged = await monitor.query('count_over_time(ALERTS{alertname="MultipleLeaders",election!~"split.*"}[1d])');
  /** The highest reading in one third of the run. */
  const peak = (field, third) =>
    Math.round(
      Math.max(
        ...result.usage
          .filter((_, i) => Math.floor((3 * i) / result.usage.length) === third)
          .map((usage) => usage[field]),
      ),
    );
  const thirds = (field) => [0, 1, 2].map((third) => peak(field, third));
  const { usage, ...counts } = result;
  return {
    ...counts,
    crashed,
    falsePages: paged.map((page) => page.labels.election),
    mebibytes: thirds('mebibytes'),
    descriptors: thirds('descriptors'),
  };
}
