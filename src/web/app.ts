import express, { type Express, Router } from 'express';
import type { Daemon } from '../daemon/daemon.ts';
import { EXPOSITION_TYPE, expose } from '../metrics/exposition.ts';
import { reviewRoutes } from './review.ts';

export function createApp(daemon: Daemon): Express {
  const app = express().disable('x-powered-by').disable('etag').set('env', 'production');
  app.get('/metrics', async (_, response) => {
    const body = Buffer.from(await expose(daemon.collect()));
    response.writeHead(200, { 'content-type': EXPOSITION_TYPE, 'content-length': body.length }).end(body);
  });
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
