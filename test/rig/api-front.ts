import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request as ask } from 'node:https';
import { listen } from './processes.ts';

/** A plain-HTTP proxy before a real API server. It lists the requests, and can spoil the watches. */
export async function startApiFront(cluster) {
  const ca = readFileSync(cluster.ca.ca_file);
  const watches = new Set();
  const front = {
    requests: [],
    refusing: false,
    /** The open watches stay open and deliver nothing more. */
    stallWatches() {
      for (const { upstream } of watches) upstream.unpipe().resume();
    },
    /** Ends them, as the API server does after some minutes, or with that last event. */
    endWatches(event = undefined) {
      for (const { upstream, response } of watches) {
        upstream.unpipe();
        response.end(event && `${JSON.stringify(event)}\n`);
      }
    },
  };
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, cluster.url);
    const resource = /\/(leases|pods)(\/.*)?$/.exec(pathname);
    const verb = searchParams.has('watch') ? 'watch' : resource?.[2] ? 'get' : 'list';
    front.requests.push(`${verb} ${resource?.[1]}`);
    if (front.refusing) return response.writeHead(503).end();
    const outgoing = ask(
      cluster.url + request.url,
      { ca, headers: { authorization: request.headers.authorization } },
      (upstream) => {
        response.writeHead(upstream.statusCode).flushHeaders();
        const watch = { upstream, response };
        if (verb === 'watch') watches.add(watch);
        response.once('close', () => watches.delete(watch) && upstream.destroy());
        upstream.on('error', () => response.destroy()).pipe(response);
      },
    );
    outgoing.on('error', () => response.destroy()).end();
  });
  return Object.assign(front, { url: `http://127.0.0.1:${await listen(server)}` });
}
