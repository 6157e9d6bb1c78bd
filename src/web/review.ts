import { Router } from 'express';
import type { Daemon } from '../daemon/daemon.js';

/** The page, and the API behind it. */
export function reviewRoutes(daemon: Daemon): Router {
  return Router().get('/api/v1/status', (_, response) => void response.json(daemon.status()));
}
