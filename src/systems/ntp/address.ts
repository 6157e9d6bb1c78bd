import { isIPv6 } from 'node:net';

export interface HostPort {
  host: string;
  port: number;
}

/** Reads `host`, `host:port`, `[v6]:port` or a bare IPv6 address. */
export function parseEndpoint(text: string, defaultPort: number): HostPort | undefined {
  if (isIPv6(text)) return { host: text, port: defaultPort };
  const [, ipv6, name, digits] = /^(?:\[(.+)\]|(\w[\w.-]{0,252}))(?::(\d{1,5}))?$/.exec(text) ?? [];
  const host = ipv6 !== undefined && isIPv6(ipv6) ? ipv6 : name;
  const port = Number(digits ?? defaultPort);
  return host !== undefined && port >= 1 && port <= 65_535 ? { host, port } : undefined;
}

export const isLoopback = (address: string): boolean => address === '::1' || address.startsWith('127.');
