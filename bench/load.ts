import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { startDaemon } from '../test/rig/daemon.ts';

/** What a process that has just ended leaves is nothing. */
function read(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

const CLOCK_TICK = 0.01;

/** The CPU seconds of a process and all its descendants, those that have ended included. */
function cpuSeconds(pid) {
  const fields = read(`/proc/${pid}/stat`)
    .replace(/^.*\) /s, '')
    .split(' ');
  const own = fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks) * CLOCK_TICK, 0);
  const tasks = fields.length > 1 ? readdirSync(`/proc/${pid}/task`) : [];
  const children = tasks.flatMap((task) => read(`/proc/${pid}/task/${task}/children`).match(/\d+/g) ?? []);
  return children.reduce((sum, child) => sum + cpuSeconds(child), own);
}

async function cpuShare(pid, seconds) {
  const [before, began] = [cpuSeconds(pid), performance.now()];
  await sleep(seconds * 1000);
  return (cpuSeconds(pid) - before) / ((performance.now() - began) / 1000);
}

/** How long the server is timed with the daemon, and again without. */
export const LOAD_SECONDS = Number(process.env.LOAD_SECONDS ?? 30);

/**
 * The CPU that the daemon's probes cost the server process `pid` and its children, as one table row. Leave `interval`
 * out of `config` to measure the kind's default, and name only that server in it. The server is timed without the
 * daemon before and after, so that one that is still warming up does not hide the cost. LOAD_SECONDS shortens the run.
 */
export async function measureLoad(name, pid, config, { seconds = LOAD_SECONDS } = {}) {
  const before = await cpuShare(pid, seconds / 2);
  const daemon = await startDaemon(config);
  const watched = [...(config.elections ?? []), ...(config.ttl ?? [])].map((entry) => entry.name);
  await daemon.until(async () => {
    const probes = (await daemon.metrics()).all('skewwatch_probe_success');
    const ours = probes.filter(({ labels }) => watched.includes(labels.target.split('/')[0]));
    return ours.length > 0 && ours.every(({ value }) => value === 1);
  });
  const probed = await cpuShare(pid, seconds);
  await daemon.stop('SIGTERM');
  const idle = (before + (await cpuShare(pid, seconds / 2))) / 2;
  const percent = (share) => Number((share * 100).toFixed(2));
  return {
    name,
    'idle, % of a core': percent(idle),
    'probed, % of a core': percent(probed),
    'extra, % of a core': percent(probed - idle),
    'resolution, %': percent(CLOCK_TICK / seconds),
  };
}
