import type { X509Certificate } from 'node:crypto';
import http, { type RequestListener } from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { Logger } from 'pino';
import { refuse, SERVER_OPTIONS, SLOW_REQUEST_MS } from '../request-limits.ts';
import { LiveConfig } from './live-config.ts';
import { Logins } from './logins.ts';
import type { WebConfig } from './web-config.ts';

function hasName(certificate: X509Certificate, allowed: readonly string[]): boolean {
  // Node escapes any comma within a name, so one name cannot pass for two.
  const names = certificate.subjectAltName?.split(', ') ?? [];
  return allowed.some((name) =>
    isIP(name) ? certificate.checkIP(name) : ['DNS', 'URI', 'email'].some((kind) => names.includes(`${kind}:${name}`)),
  );
}

/** Why the client's certificate, or its lack of one, keeps it out. */
function certificateFault({ clientAuth, allowedNames }: NonNullable<WebConfig['tls']>, socket: TLSSocket) {
  if (!clientAuth) return undefined;
  const certificate = socket.getPeerX509Certificate();
  if (!certificate) return clientAuth.required ? 'A client certificate is required.' : undefined;
  if (clientAuth.verified && !socket.authorized) return 'The client certificate cannot be verified.';
  if (allowedNames && !hasName(certificate, allowedNames))
    return 'The client certificate has none of the allowed names.';
  return undefined;
}

/** A token bucket that all clients share. It is kept as the moment at which it will be full again. */
function rateLimiter() {
  let fullAt = 0;
  return ({ interval, burst }: NonNullable<WebConfig['rateLimit']>): boolean => {
    const now = performance.now() / 1000;
    const owed = Math.max(0, fullAt - now);
    if (owed > (burst - 1) * interval) return false;
    fullAt = now + owed + interval;
    return true;
  };
}

interface Listeners {
  guarded: RequestListener;
  /** For a web config with neither a login nor TLS, either of which would stop DNS rebinding. */
  unguarded: RequestListener;
}

function guard({ guarded, unguarded }: Listeners, live: LiveConfig): RequestListener {
  const logins = new Logins();
  const admits = rateLimiter();
  return async (request, response) => {
    if (live.fault) return refuse(response, 500, "The web config cannot be used; see skewwatch's log.");
    const { tls, users, headers, rateLimit } = live.config;
    for (const [name, value] of headers) response.setHeader(name, value);
    const fault = tls && certificateFault(tls, request.socket as TLSSocket);
    if (fault) return refuse(response, 403, fault);
    if (rateLimit && !admits(rateLimit)) return refuse(response, 429, "Over the web config's rate_limit.");
    if (users.size === 0) return (tls ? guarded : unguarded)(request, response);

    const { authorization } = request.headers;
    const verdict = await logins.check(users, authorization, request.socket.remoteAddress).catch(() => 'busy');
    if (verdict === true) guarded(request, response);
    else if (verdict === 'busy')
      refuse(response, 429, 'Too many passwords wait to be checked.', { 'retry-after': '1' });
    else refuse(response, 401, 'Unauthorized', { 'www-authenticate': 'Basic realm="skewwatch", charset="UTF-8"' });
  };
}

/** A server that puts the web config's TLS and basic auth before every route, and follows changes to its files. */
export function createGuardedServer(listeners: Listeners, file: string, log: Logger) {
  const live = new LiveConfig(file, log);
  const { tls, users } = live.config;
  const verifiesAll = Boolean(tls?.clientAuth?.required && tls.clientAuth.verified);
  if (!verifiesAll && users.size === 0)
    log.warn('the web config lets anyone in: it has no basic_auth_users, and no RequireAndVerifyClientCert');
  const listener = guard(listeners, live);
  const secure =
    tls &&
    https.createServer(
      {
        ...SERVER_OPTIONS,
        ...tls.secureContext,
        requestCert: tls.clientAuth !== undefined,
        rejectUnauthorized: verifiesAll,
        handshakeTimeout: SLOW_REQUEST_MS,
      },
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
