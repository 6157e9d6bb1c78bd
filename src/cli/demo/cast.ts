import { configSchema } from '../../config/schema.ts';
import { createLog } from '../../core/log.ts';
import type { Duration } from '../../core/time.ts';
import { type Daemon, startDaemon } from '../../daemon/daemon.ts';
import { createApp } from '../../web/app.ts';
import { LeaseHolder } from './leases.ts';
import { SimulatedClock, serve, serveTime } from './stage.ts';
import { LIFETIME, serveIssuer, serveValidator } from './tokens.ts';

/** How far node-a's clock is ahead, until it is stepped back. */
export const STEP: Duration = 2;
const SITES = { eu: 0, us: -40, ap: 25 };

/** Small servers, watched by real daemons. Only the clocks are made up. */
export interface Cast {
  hub: Daemon;
  agents: Record<string, Daemon>;
  nodeA: SimulatedClock;
  pairs: { a: LeaseHolder; b: LeaseHolder }[];
}

export async function assembleCast(): Promise<Cast> {
  const [nodeA, nodeB] = [new SimulatedClock(STEP), new SimulatedClock()];
  const pair = (name: string, read: 'wall' | 'now') => ({
    name,
    a: new LeaseHolder(nodeA, read),
    b: new LeaseHolder(nodeB, read),
  });
  const pairs = [pair('billing', 'wall'), pair('billing-monotonic', 'now')];
  const timeSources = { daemon: 'none', ntp_servers: [await serveTime()], ntp_interval: '15s' };
  const start = (host: string, clock: SimulatedClock, config: object) =>
    startDaemon({ ...configSchema.parse({ clock: timeSources, ...config }), host }, { clock, log: createLog('error') });

  async function startAgent(member: 'a' | 'b', clock: SimulatedClock): Promise<Daemon> {
    const host = `node-${member}`;
    const elections = pairs.map(async (each) => ({
      name: each.name,
      kind: 'http',
      interval: '50ms',
      members: [{ name: member, host, url: await each[member].serve() }],
    }));
    return start(host, clock, { elections: await Promise.all(elections) });
  }
  const agents = { 'node-a': await startAgent('a', nodeA), 'node-b': await startAgent('b', nodeB) };

  const sites = Object.entries(SITES).map(async ([name, ahead]) => ({
    name,
    host: `site-${name}`,
    url: await serveValidator(ahead),
  }));
  const hub = await start('hub', new SimulatedClock(), {
    agents: { urls: await Promise.all(Object.values(agents).map((agent) => serve(createApp(agent)))) },
    ttl: [
      {
        name: 'tokens',
        kind: 'http',
        interval: '1s',
        issuer: { url: await serveIssuer() },
        canary: { ttl: `${LIFETIME}s`, interval: '10s' },
        members: await Promise.all(sites),
      },
    ],
  });
  return { hub, agents, nodeA, pairs };
}
