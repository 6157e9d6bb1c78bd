import express, { type Express } from 'express';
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
  app.use(reviewRoutes(daemon));
  return app;
}
