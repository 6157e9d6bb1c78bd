import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { startDaemon } from '../test/rig/daemon.ts';
import { freePort, start, stopAll } from '../test/rig/processes.ts';
import { cpuSeconds, mebibytes } from './measure.ts';

export const long = true;

const SIZES = (process.env.AGENTS ?? '3000,10000').split(',').map(Number);
/** Every election hands over this often, in seconds. */
const TURN = 3600;
const SCRAPE = 15;
const SCRAPES = Number(process.env.SCRAPES ?? 5);

export async function run() {
  const rows = [];
  for (const size of SIZES) {
    const port = await freePort();
    const agents = start(process.execPath, [
      fileURLToPath(new URL('agents-server.ts', import.meta.url)),
      `${port}`,
      `${TURN}`,
    ]);
    await agents.until(() => agents.output().includes('ready'));
    const urls = Array.from({ length: size }, (_, agent) => `http://127.0.0.1:${port}/${agent}`);
    const hub = await startDaemon({ agents: { urls } });
    await sleep(SCRAPE * 1000);
    await hub.until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === size);
    const asked = () => hub.value('skewwatch_probe_runs_total');
    const [askedBefore, cpu, began] = [await asked(), cpuSeconds(hub.child.pid), performance.now()];
    for (let scrape = 0; scrape < SCRAPES; scrape++) {
      await sleep(SCRAPE * 1000);
      await (await fetch(`${hub.url}/metrics`)).arrayBuffer();
    }
    const seconds = (performance.now() - began) / 1000;
    rows.push({
      agents: size,
      cores: Number(((cpuSeconds(hub.child.pid) - cpu) / seconds).toFixed(2)),
      'exchanges a second': Math.round(((await asked()) - askedBefore) / seconds),
      MiB: mebibytes(hub.child.pid),
      'peak MiB': mebibytes(hub.child.pid, 'VmHWM'),
      'false overlaps': (await hub.metrics()).all('skewwatch_overlap_age_seconds').length,
    });
    await stopAll();
  }
  return rows;
}
