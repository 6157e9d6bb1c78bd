import type { RequestListener, ServerResponse } from 'node:http';
import express, { type Express, Router } from 'express';
import type { Daemon } from '../daemon/daemon.ts';
import { EXPOSITION_TYPE, expose } from '../metrics/exposition.ts';
import { reviewRoutes } from './review.ts';

async function sendMetrics(daemon: Daemon, response: ServerResponse): Promise<void> {
  const body = Buffer.from(await expose(daemon.collect()));
  response.writeHead(200, { 'content-type': EXPOSITION_TYPE, 'content-length': body.length }).end(body);
}

/** The app, but a plain scrape goes around Express, which would take a large part of its time. */
export function createListener(daemon: Daemon): RequestListener {
  const app = createApp(daemon);
  return (request, response) => {
    if (request.method !== 'GET' || request.url !== '/metrics') return app(request, response);
    // Express tries again, and logs the error and answers 500 if it recurs.
    sendMetrics(daemon, response).catch(() => app(request, response));
  };
}

export function createApp(daemon: Daemon): Express {
  const app = express().disable('x-powered-by').disable('etag').set('env', 'production');
  app.get('/metrics', (_, response) => sendMetrics(daemon, response));
  // The server listens only once the daemon has started, so whatever answers is ready.
  app.get(['/-/healthy', '/-/ready'], (_, response) => void response.type('text').send('OK\n'));
  return app.use(reviewRoutes(daemon), manualRoutes());
}

/** The runbooks that alerts link to, and the rest of the docs, which the runbooks link to. */
const manualRoutes = () =>
  Router().get(/\.(md|yml|mjs|png)$/, async ({ path }, response, next) => {
    const page = await (await import('./manual.ts')).manualPage(path.slice(1));
    if (!page) return next();
    response.type(page.type).set('x-content-type-options', 'nosniff').send(page.body);
  });
