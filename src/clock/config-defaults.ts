import { UserError } from '../core/user-error.ts';
import { parseEndpoint } from '../systems/ntp/address.ts';
import { isTimeDaemon } from '../systems/time-daemons.ts';
import { isPool } from './trackers/poll-plan.ts';

// Kept apart from the schema, so that a daemon with no config file does not load the parser.

export const NTP_PORT = 123;
export const DEFAULT_NTP_INTERVAL = 64;
const MOST_SERVERS = 16;
const MOST_POOL_SERVERS = 4;

/** What is wrong with a list of NTP servers, and with which entry. No entry is repeated: it could be a pasted secret. */
export function serverListFault(servers: readonly string[]): { index: number; message: string } | undefined {
  const seen = new Set<string>();
  let pools = 0;
  for (const [index, server] of servers.entries()) {
    const fault = (message: string) => ({ index, message });
    const endpoint = parseEndpoint(server, NTP_PORT);
    if (!endpoint) return fault('expected a host or host:port, such as ntp.example.net or [2001:db8::1]:123');
    if (isTimeDaemon(server)) {
      return fault(`this name stands for the local time daemon; for a host of that name, add :${NTP_PORT}`);
    }
    const key = `${endpoint.host.toLowerCase()} ${endpoint.port}`;
    if (seen.has(key)) return fault('this server is named twice, which would give it two votes');
    seen.add(key);
    if (seen.size > MOST_SERVERS) return fault(`expected at most ${MOST_SERVERS} servers`);
    if (isPool(endpoint.host) && ++pools > MOST_POOL_SERVERS) {
      return fault(`expected at most ${MOST_POOL_SERVERS} names from the NTP Pool, as its terms ask`);
    }
  }
  return undefined;
}

export function serversFromEnvironment(): string[] {
  const servers = (process.env.SKEWWATCH_NTP_SERVERS ?? '')
    .split(',')
    .map((server) => server.trim())
    .filter(Boolean);
  const fault = serverListFault(servers);
  if (fault) throw new UserError(`SKEWWATCH_NTP_SERVERS: entry ${fault.index + 1}: ${fault.message}`);
  return servers;
}

export const defaultClockConfig = () => ({ daemon: 'auto', ntp_servers: serversFromEnvironment() });
