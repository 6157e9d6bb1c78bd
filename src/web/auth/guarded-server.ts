import type { X509Certificate } from 'node:crypto';
import http, { type RequestListener } from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { Logger } from 'pino';
import { refuse, SERVER_OPTIONS, SLOW_REQUEST_MS } from '../request-limits.ts';
import { LiveConfig } from './live-config.ts';
import { Logins } from './logins.ts';

function hasName(certificate: X509Certificate | undefined, allowed: readonly string[]): boolean {
  // Node escapes any comma within a name, so one name cannot pass for two.
  const names = certificate?.subjectAltName?.split(', ') ?? [];
  return allowed.some((name) =>
    isIP(name) ? certificate?.checkIP(name) : ['DNS', 'URI', 'email'].some((kind) => names.includes(`${kind}:${name}`)),
  );
}

function guard(app: RequestListener, live: LiveConfig): RequestListener {
  const logins = new Logins();
  return async (request, response) => {
    if (live.fault) return refuse(response, 500, "The web config cannot be used; see skewwatch's log.");
    const { tls, users, headers } = live.config;
    for (const [name, value] of headers) response.setHeader(name, value);
    if (tls?.allowedNames && !hasName((request.socket as TLSSocket).getPeerX509Certificate(), tls.allowedNames))
      return refuse(response, 403, 'The client certificate has none of the allowed names.');
    if (users.size === 0) return app(request, response);

    const { authorization } = request.headers;
    const verdict = await logins.check(users, authorization, request.socket.remoteAddress).catch(() => 'busy');
    if (verdict === true) app(request, response);
    else if (verdict === 'busy')
      refuse(response, 429, 'Too many passwords wait to be checked.', { 'retry-after': '1' });
    else refuse(response, 401, 'Unauthorized', { 'www-authenticate': 'Basic realm="skewwatch", charset="UTF-8"' });
  };
}

/** A server that puts the web config's TLS and basic auth before every route, and follows changes to its files. */
export function createGuardedServer(app: RequestListener, file: string, log: Logger) {
  const live = new LiveConfig(file, log);
  const { tls } = live.config;
  const listener = guard(app, live);
  const secure =
    tls &&
    https.createServer(
      { ...SERVER_OPTIONS, ...tls.secureContext, requestCert: tls.verifyClients, handshakeTimeout: SLOW_REQUEST_MS },
      listener,
    );
  const server: http.Server = secure ?? http.createServer(SERVER_OPTIONS, listener);
  // The server's own list lacks those that are still in their handshake.
  const sockets = new Set<Socket>();
  secure?.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  void live.follow((after, before) => {
    if (after.tls) secure?.setSecureContext(after.tls.secureContext);
    // A connection is checked against the CA that stood when it was opened.
    if (after.tls?.secureContext.ca !== before.tls?.secureContext.ca) for (const socket of sockets) socket.destroy();
  });
  server.once('close', () => live.stop());
  return { server, scheme: secure ? 'https' : 'http' };
}
