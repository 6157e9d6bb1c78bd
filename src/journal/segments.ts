import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { decode, type Entry } from './format.ts';

/** A journal is a folder of files, each named for the number of its first record. */
export interface Segment {
  first: number;
  path: string;
}

/** With `after`, the oldest records above it. Otherwise the newest, below `before` if that is given. */
export interface Query {
  after?: number;
  before?: number;
  limit: number;
}

export interface Page {
  /** Oldest first. */
  entries: Entry[];
  /** Whether there are others further on in the direction of travel. */
  more: boolean;
}

export const segmentAt = (folder: string, first: number): Segment => ({
  first,
  path: join(folder, `${String(first).padStart(16, '0')}.jsonl`),
});

export async function listSegments(folder: string): Promise<Segment[]> {
  const names = (await readdir(folder)).filter((name) => /^\d{16}\.jsonl$/.test(name));
  return names.sort().map((name) => segmentAt(folder, Number.parseInt(name, 10)));
}

/** Empty if the file has gone, as the oldest does when the journal is full. */
export const readSegment = ({ path }: Segment): Promise<string> =>
  readFile(path, 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return '';
    throw error;
  });

export function pageOf(entries: readonly Entry[], { after, before = Infinity, limit }: Query): Page {
  const matching = entries.filter(({ seq }) => seq > (after ?? 0) && seq < before);
  return {
    entries: after === undefined ? matching.slice(-limit) : matching.slice(0, limit),
    more: matching.length > limit,
  };
}

/** Reads no more files than the page needs, and lets the event loop turn between them. */
export async function readPage(segments: readonly Segment[], query: Query): Promise<Page> {
  const { after, before = Infinity } = query;
  const wanted = segments.filter(
    ({ first }, index) => first < before && (segments[index + 1]?.first ?? Infinity) > (after ?? 0) + 1,
  );
  let page: Page = { entries: [], more: false };
  for (const segment of after === undefined ? wanted.reverse() : wanted) {
    const { entries } = decode(await readSegment(segment));
    page = pageOf(after === undefined ? entries.concat(page.entries) : page.entries.concat(entries), query);
    if (page.more) break;
  }
  return page;
}
