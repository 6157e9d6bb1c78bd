import { setTimeout as sleep } from 'node:timers/promises';
import { skewwatch, startDaemon } from '../test/rig/daemon.ts';
import { cpuSeconds, mebibytes, quantile } from './measure.ts';
import { FOREVER, monotonic, startMembers } from './members.ts';

const WARM_UP = 20;
const SECONDS = 100;

/** One daemon watches every member at the default interval. Every other election has an overlap of 600 ms, the rest a zero gap. */
async function watch(count) {
  const begin = monotonic() + WARM_UP;
  const elections = Array.from({ length: count / 2 }, (_, i) => ({
    name: `e${i}`,
    at: begin + 1 + Math.random() * (SECONDS - 5),
    overlap: i % 2 === 0 ? 0.6 : 0,
  }));
  const origin = await startMembers(
    Object.fromEntries(
      elections.flatMap(({ name, at, overlap }) => [
        [`/${name}/a`, { tenures: [[0, at + overlap]] }],
        [`/${name}/b`, { tenures: [[at, FOREVER]] }],
      ]),
    ),
  );
  const members = (name) => ['a', 'b'].map((member) => ({ name: member, url: `${origin}/${name}/${member}` }));
  const daemon = await startDaemon({
    elections: elections.map(({ name }) => ({ name, kind: 'http', members: members(name) })),
  });
  const scrape = async () => {
    const sent = performance.now();
    await (await fetch(`${daemon.url}/metrics`)).arrayBuffer();
    return performance.now() - sent;
  };
  while (monotonic() < begin - 2) await Promise.all([scrape(), sleep(1000)]);
  const missedBefore = await daemon.value('skewwatch_probe_missed_rounds_total');
  await sleep((begin - monotonic()) * 1000);

  const cpu = cpuSeconds(daemon.pid);
  const latencies = [];
  while (monotonic() < begin + SECONDS)
    latencies.push((await Promise.all([scrape(), sleep(450 + Math.random() * 100)]))[0]);
  const share = (cpuSeconds(daemon.pid) - cpu) / (monotonic() - begin);
  const metrics = await daemon.metrics();
  const paged = (overlapping) => {
    const own = elections.filter(({ overlap }) => overlap > 0 === overlapping);
    return `${own.filter(({ name }) => metrics.value('skewwatch_overlap_seconds', { election: name }) !== undefined).length} of ${own.length}`;
  };
  const memory = mebibytes(daemon.pid, 'VmHWM');
  await daemon.stop();
  const checkBegan = monotonic();
  await skewwatch(['check', `--config.file=${daemon.configFile}`]);
  return {
    members: count,
    cores: share.toFixed(2),
    'peak MiB': memory,
    'missed rounds': metrics.value('skewwatch_probe_missed_rounds_total') - missedBefore,
    series: metrics.samples.length,
    '/metrics p50, ms': quantile(latencies, 0.5).toFixed(1),
    'p99, ms': quantile(latencies, 0.99).toFixed(1),
    caught: paged(true),
    false: paged(false),
    'check, s': (monotonic() - checkBegan).toFixed(1),
  };
}

export const run = async () => [await watch(100), await watch(1000)];
