import { Router } from 'express';
import type { Daemon } from '../daemon/daemon.ts';
import type { Entry } from '../journal/format.ts';
import type { Query } from '../journal/segments.ts';
import { sendJson } from './json-reply.ts';

const DEFAULT_LIMIT = 1000;
const MAX_LIMIT = 5000;

/** The query, or what is wrong with it. */
function readQuery({ unsaved, grave, ...numbers }: Record<string, unknown>): Query | string {
  if (unsaved !== undefined && unsaved !== 'true') return 'unsaved: expected true';
  if (grave !== undefined && grave !== 'true') return 'grave: expected true';
  const query: Query = { limit: DEFAULT_LIMIT, grave: grave === 'true' };
  for (const [key, value] of Object.entries(numbers)) {
    if (key !== 'after' && key !== 'before' && key !== 'limit')
      return 'expected only after, before, limit, grave and unsaved';
    if (typeof value !== 'string' || !/^\d{1,15}$/.test(value)) return `${key}: expected a whole number`;
    query[key] = Number(value);
  }
  return query.limit >= 1 && query.limit <= MAX_LIMIT ? query : `limit: expected 1 to ${MAX_LIMIT}`;
}

/** The page, and the API behind it. */
export function reviewRoutes(daemon: Daemon): Router {
  let page: Promise<string> | undefined;
  return Router()
    .get('/', async (_, response) => {
      page ??= import('../report/html.ts').then(({ html }) => html());
      response.set({ 'cache-control': 'no-cache', 'x-content-type-options': 'nosniff' }).send(await page);
    })
    .use('/api', (_, response, next) => {
      response.set({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
      next();
    })
    .get('/api/v1/status', (_, response) => sendJson(response, daemon.status()))
    .get('/api/v1/feed', async ({ query: { epoch, uptime } }, response) => {
      const isCursor = typeof epoch === 'string' && typeof uptime === 'string' && Number.isFinite(Number(uptime));
      if (!isCursor && (epoch ?? uptime) !== undefined)
        return void response.status(400).json({ error: 'expected epoch and uptime together, or neither' });
      response.json(await daemon.feed(isCursor ? { epoch, uptime: Number(uptime) } : undefined));
    })
    .get('/api/v1/events', async (request, response) => {
      const query = readQuery(request.query);
      if (typeof query === 'string') return void response.status(400).json({ error: query });
      const page = await daemon.journal.read(query).catch((error: NodeJS.ErrnoException) => {
        // What waits in memory is the newest evidence, and is worth showing alone. A later page would pass for the last.
        const isNewest = (query.after ?? query.before) === undefined;
        if (isNewest && request.query.unsaved && daemon.journal.unsaved().length > 0)
          return { entries: [], more: false };
        response.status(503).json({ error: `cannot read the journal (${error.code})` });
      });
      if (!page) return;
      const unsaved = request.query.unsaved ? daemon.journal.unsaved() : undefined;
      await sendJson(response, { more: page.more, records: page.entries, unsaved }, ({ json }: Entry) => json);
    });
}
