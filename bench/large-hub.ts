import { fileURLToPath } from 'node:url';
import { startDaemon } from '../test/rig/daemon.ts';
import { freePort, start } from '../test/rig/processes.ts';

/** A hub that has heard from each of `size` simulated agents, whose elections hand over every `turn` seconds. */
export async function startLargeHub(size, turn, options = {}) {
  const port = await freePort();
  const script = fileURLToPath(new URL('agents-server.ts', import.meta.url));
  const agents = start(process.execPath, [script, `${port}`, `${turn}`]);
  await agents.until(() => agents.output().includes('ready'));
  const urls = Array.from({ length: size }, (_, agent) => `http://127.0.0.1:${port}/${agent}`);
  const hub = await startDaemon({ host: 'hub', agents: { urls } }, options);
  await hub.until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === size);
  return hub;
}
