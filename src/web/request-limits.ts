import type { OutgoingHttpHeaders, RequestListener, Server, ServerOptions, ServerResponse } from 'node:http';
import { limits } from '../core/limits.ts';

export const SLOW_REQUEST_MS = 10_000;
const STALLED_REPLY_MS = 30_000;
const MAX_CONNECTIONS = 512;

export const SERVER_OPTIONS = {
  headersTimeout: SLOW_REQUEST_MS,
  requestTimeout: SLOW_REQUEST_MS,
  connectionsCheckingInterval: 2000,
  maxHeaderSize: 16 * 1024,
  // Longer than a scrape interval: a new handshake would widen the bracket that each scrape puts on our clock.
  keepAliveTimeout: 75_000,
} satisfies ServerOptions;

export function refuse(response: ServerResponse, status: number, why: string, headers?: OutgoingHttpHeaders): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...headers }).end(`${why}\n`);
}

/** Clients must not use up the file descriptors that the probes need. */
export function limitConnections(server: Server): void {
  server.maxConnections = MAX_CONNECTIONS;
  server.timeout = STALLED_REPLY_MS;
}

export function limitRequests(app: RequestListener): RequestListener {
  let inFlight = 0;
  return (request, response) => {
    const { headers } = request;
    if (headers['transfer-encoding'] || Number(headers['content-length']) > 0)
      return refuse(response, 413, 'No route takes a request body.', { connection: 'close' });
    // The client may have left while its password was checked, and would then never give its place back.
    if (request.destroyed) return;
    if (inFlight >= limits.concurrentRequests)
      return refuse(response, 503, `The limit of ${limits.concurrentRequests} concurrent requests is reached.`, {
        'retry-after': '1',
      });
    inFlight++;
    // Not the response's event: a pipelined response that never got the socket does not close.
    request.on('close', () => inFlight--);
    app(request, response);
  };
}
