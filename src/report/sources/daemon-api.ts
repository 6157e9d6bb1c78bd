import type { Duration, Timed } from '../../core/time.ts';
import { count, some } from '../../findings/words.ts';
import { inCluster } from '../../fleet/evidence.ts';
import type { EventsReply, StatusReply, StoredRecord } from '../../journal/model.ts';

/** Asks one daemon for the JSON at a path under its address. */
export type Ask = (path: string) => Promise<unknown>;

/** The reader's wall clock as it read at the start, carried on by its monotonic clock. */
export const readerNow = (): number => (performance.timeOrigin + performance.now()) / 1000;

/** Browsers coarsen their clocks to about this. */
const GRAIN: Duration = 0.001;

export class NotADaemon extends Error {}

export async function askStatus(ask: Ask): Promise<Timed<StatusReply>> {
  const sent = readerNow() - GRAIN;
  const value = (await ask('api/v1/status')) as StatusReply;
  if (typeof value?.epoch !== 'string' || !Array.isArray(value.elections)) throw new NotADaemon();
  return { sent, received: readerNow() + GRAIN, value };
}

/** A hub's agents that do not answer. What they see now is missing, and so no all-clear can be given. */
export function silentAgents({ agents = [] }: StatusReply): string[] {
  const silent = agents.filter(({ fresh, sameAs }) => !fresh && !sameAs);
  const names = silent.map(({ name, cluster, status }) => inCluster(status?.host ?? name, cluster));
  return names.length > 0 ? [`The hub has no answer from ${count(names.length, 'agent')}: ${some(names, 20)}.`] : [];
}

/** A daemon whose disk cannot be read gives only what waits in its memory. A fault of the past may then be missing. */
export const unreadJournal = (
  host: string,
  oldest: StoredRecord | undefined,
  unsaved: readonly StoredRecord[],
): string[] =>
  !oldest && unsaved.length > 0
    ? [`The journal of ${host} is empty or cannot be read. Only the events in its daemon's memory are known.`]
    : [];

/** With `grave`, only the records of faults and clock jumps. */
type Backward = { before?: number; grave?: boolean };

export async function askEvents(ask: Ask, position: { after: number } | Backward): Promise<EventsReply> {
  const query = Object.entries(position).flatMap(([key, value]) => (value === undefined ? [] : `&${key}=${value}`));
  const reply = (await ask(`api/v1/events?limit=5000&unsaved=true${query.join('')}`)) as EventsReply;
  if (!Array.isArray(reply?.records)) throw new NotADaemon();
  return reply;
}

/** Pages back from the newest record until `enough` says so of a page, or the journal begins. */
export async function askBackward(
  ask: Ask,
  enough: (page: StoredRecord[], total: number) => boolean,
  { before, grave }: Backward = {},
): Promise<EventsReply> {
  const pages: StoredRecord[][] = [];
  for (let total = 0, unsaved: StoredRecord[] | undefined; ;) {
    const reply = await askEvents(ask, { before, grave });
    const oldest = reply.records[0]?.seq ?? 0;
    if (oldest >= (before ?? Infinity)) throw new NotADaemon();
    unsaved ??= reply.unsaved;
    pages.unshift(reply.records);
    total += reply.records.length;
    if (!reply.more || enough(reply.records, total)) return { records: pages.flat(), more: reply.more, unsaved };
    before = oldest;
  }
}
