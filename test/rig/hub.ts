import { startDaemon } from './daemon.ts';

/** A hub that follows these daemons, once each has answered it. `source` has more keys for its `agents`. */
export async function startHub(agents, source = {}, options = {}) {
  const hub = await startDaemon({ host: 'hub', agents: { urls: agents.map(({ url }) => url), ...source } }, options);
  await hub.until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === agents.length);
  return hub;
}
