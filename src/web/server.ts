import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { UserError } from '../core/user-error.ts';
import { limitConnections, limitRequests, SERVER_OPTIONS } from './request-limits.ts';

export interface ListenAddress {
  /** Absent means every interface. */
  host?: string;
  port: number;
}

export const DEFAULT_LISTEN_ADDRESS = '127.0.0.1:19123';

export function parseListenAddress(address: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(address) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new UserError(
      `--web.listen-address: expected host:port, such as ${DEFAULT_LISTEN_ADDRESS}, [::1]:19123 or :19123`,
    );
  }
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

export interface WebServer {
  url: string;
  close(): void;
}

export async function listen(
  app: RequestListener,
  { host, port }: ListenAddress,
  { configFile, log }: { configFile?: string; log: Logger },
): Promise<WebServer> {
  const limited = limitRequests(app);
  const { server, scheme } =
    configFile === undefined
      ? { server: createServer(SERVER_OPTIONS, limited), scheme: 'http' }
      : (await import('./auth/guarded-server.ts')).createGuardedServer(limited, configFile, log);
  limitConnections(server);
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`cannot listen on port ${port} (${error.code}); choose another --web.listen-address`);
  });
  const { address, family, port: bound } = server.address() as AddressInfo;
  return {
    url: `${scheme}://${family === 'IPv6' ? `[${address}]` : address}:${bound}`,
    close: () => void server.close().closeAllConnections(),
  };
}

/** Throws a UserError if the file could not be used. */
export async function checkWebConfig(file: string): Promise<void> {
  (await import('./auth/web-config.ts')).readWebConfig(file);
}
