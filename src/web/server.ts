import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { UserError } from '../core/user-error.ts';
import { onlyOwnNames } from './host-check.ts';
import { limitConnections, limitRequests, SERVER_OPTIONS } from './request-limits.ts';

export interface ListenAddress {
  /** Absent means every interface. */
  host?: string;
  port: number;
}

export const DEFAULT_LISTEN_ADDRESS = '127.0.0.1:19123';

const LOOPBACK = /^(::ffff:)?127\.|^::1$/;

export function parseListenAddress(address: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(address) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new UserError(
      `--web.listen-address: expected host:port, such as ${DEFAULT_LISTEN_ADDRESS}, [::1]:19123 or :19123`,
    );
  }
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

/** Where people reach this daemon. The path ends in a slash, so that links can be made relative to it. */
export function parseExternalUrl(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || /[?#]/.test(text)) {
    throw new UserError(
      '--web.external-url: expected an http or https URL with no login, query or fragment, such as https://ops.example.net/skewwatch',
    );
  }
  url.pathname = url.pathname.replace(/\/*$/, '/');
  return url;
}

/** A proxy may pass the external URL's path on, or strip all of it but the last slash. */
function underPath(app: RequestListener, externalUrl?: URL): RequestListener {
  const prefix = new RegExp(`^(${RegExp.escape(externalUrl?.pathname.slice(0, -1) ?? '')})?(/+|$|(?=\\?))`);
  return (request, response) => app(Object.assign(request, { url: request.url?.replace(prefix, '/') }), response);
}

export interface WebServer {
  url: string;
  close(): void;
}

export async function listen(
  app: RequestListener,
  { host, port }: ListenAddress,
  { configFile, externalUrl, log }: { configFile?: string; externalUrl?: URL; log: Logger },
): Promise<WebServer> {
  const limited = limitRequests(underPath(app, externalUrl));
  let onLoopback = true;
  const checked = onlyOwnNames(limited, externalUrl);
  const unguarded: RequestListener = (request, response) => (onLoopback ? checked : limited)(request, response);
  const { server, scheme } =
    configFile === undefined
      ? { server: createServer(SERVER_OPTIONS, unguarded), scheme: 'http' }
      : (await import('./auth/guarded-server.ts')).createGuardedServer(
          { guarded: limited, unguarded },
          configFile,
          log,
        );
  limitConnections(server);
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`cannot listen on port ${port} (${error.code}); choose another --web.listen-address`);
  });
  const { address, family, port: bound } = server.address() as AddressInfo;
  onLoopback = LOOPBACK.test(address);
  return {
    url: `${scheme}://${family === 'IPv6' ? `[${address}]` : address}:${bound}`,
    close: () => void server.close().closeAllConnections(),
  };
}

/** Throws a UserError if the file could not be used. */
export async function checkWebConfig(file: string): Promise<void> {
  (await import('./auth/web-config.ts')).readWebConfig(file);
}
