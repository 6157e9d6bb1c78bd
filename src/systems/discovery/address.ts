import { isIPv6 } from 'node:net';
import type { Connection, Endpoint } from '../election-kind.ts';
import { portField } from './fields.ts';

/** A member that was found, before the scheme and the path are added. */
export type Found = Partial<Omit<Endpoint, 'url'>> & { hostname: string; port?: number };

export interface Finder extends Connection {
  find(): Promise<Found[]>;
}

/** Nothing that could add a user, a path or a second host to a URL. */
export const isHostname = (hostname: string): boolean => isIPv6(hostname) || /^\w[\w.-]{0,252}$/.test(hostname);

export const addressOf = (hostname: string, port?: number): string =>
  (isIPv6(hostname) ? `[${hostname}]` : hostname) + (port === undefined ? '' : `:${port}`);

const ADDRESS = /^(?:\[(?<ipv6>[^\]]+)\]|(?<host>[^:]+))(?::(?<port>\d+))?$/;

/** Reads `host`, `host:port` or `[ipv6]:port`. */
export function splitAddress(address: string): Pick<Found, 'hostname' | 'port'> | undefined {
  const { ipv6, host, port: digits } = ADDRESS.exec(address)?.groups ?? {};
  const hostname = ipv6 ?? host ?? '';
  const port = digits === undefined ? undefined : Number(digits);
  return isHostname(hostname) && portField.optional().safeParse(port).success ? { hostname, port } : undefined;
}

/** `localhost` can resolve to either loopback address, and a server on a wildcard address answers at both. */
export const serverAddress = (ip: string): string => (ip === '::1' ? '127.0.0.1' : ip);
