import { startDaemon } from './daemon.ts';
import { until } from './processes.ts';

/** A hub that follows these daemons, once each has answered it. `source` has more keys for its `agents`. */
export async function startHub(agents, source = {}, options = {}) {
  const hub = await startDaemon({ host: 'hub', agents: { urls: agents.map(({ url }) => url), ...source } }, options);
  await hub.until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === agents.length);
  return hub;
}

/**
 * Waits until these daemons, between them, have heard two members of their first election lead at once for over
 * `seconds`. A late answer cuts a tenure, so neither the time that has passed nor a count of probes tells what is proven.
 */
export function heardBothLead(daemons, seconds) {
  const tenuresOf = async ({ url }) => (await (await fetch(`${url}/api/v1/status`)).json()).elections[0].tenures;
  return until(async () => {
    const [a, b] = (await Promise.all(daemons.map(tenuresOf))).flat();
    if (!b) return false;
    // Where both tenures span a late answer, a proof must outlast three such gaps.
    const floor = a.gap && b.gap ? 3 * Math.max(a.gap, b.gap) : 0;
    // The daemons run on one machine, so their uptimes can be compared.
    return Math.min(a.end.lo, b.end.lo) - Math.max(a.start.hi, b.start.hi) > Math.max(seconds, floor);
  });
}
