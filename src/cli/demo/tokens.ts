import type { RequestListener } from 'node:http';
import type { Duration } from '../../core/time.ts';
import { SimulatedClock, serve } from './stage.ts';

/** Long enough to be accepted for a while by the site that is 25 s ahead. */
export const LIFETIME: Duration = 30;
/** The first token is short, so that even the site that is 40 s behind has dropped it within the minute. */
export const FIRST_LIFETIME: Duration = 5;

/** A server whose clock is `ahead`, as its Date header shows. */
function site(ahead: Duration, answer: (wall: number, ...exchange: Parameters<RequestListener>) => void) {
  const clock = new SimulatedClock(ahead);
  return serve((request, response) => {
    response.setHeader('date', new Date(clock.wall() * 1000).toUTCString());
    if (request.method === 'OPTIONS') response.end();
    else answer(clock.wall(), request, response);
  });
}

/** A token is its own expiry time. */
export function serveIssuer(): Promise<string> {
  let issued = 0;
  return site(0, (wall, _, response) => {
    const lifetime = issued++ === 0 ? FIRST_LIFETIME : LIFETIME;
    response.end(JSON.stringify({ access_token: String(wall + lifetime), expires_in: lifetime }));
  });
}

export const serveValidator = (ahead: Duration): Promise<string> =>
  site(ahead, (wall, request, response) => {
    const expiry = Number(request.headers.authorization?.replace('Bearer ', ''));
    if (wall < expiry) response.end('ok');
    else response.writeHead(401).end(Number.isNaN(expiry) ? 'no token' : 'expired');
  });
