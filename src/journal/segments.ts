import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Entry } from './format.ts';

/** What is left of a file as it ages: all its records, the grave ones with their neighbours, or the grave ones alone. */
const SUFFIXES = { whole: '.jsonl', kept: '.kept.jsonl', grave: '.grave.jsonl' };
export type Stage = keyof typeof SUFFIXES;
/** The fullest first. */
export const STAGES = Object.keys(SUFFIXES) as Stage[];

export const SEGMENT_NAME = /^\d{16}(?:\.(kept|grave))?\.jsonl$/;

/** A journal is a folder of files, each named for the number of the first record that was written to it. */
export interface Segment {
  first: number;
  path: string;
  stage: Stage;
}

/** With `after`, the oldest records above it. Otherwise the newest, below `before` if that is given. */
export interface Query {
  after?: number;
  before?: number;
  limit: number;
  /** Only overlaps, clock jumps and expiry faults, with the exchanges that place them. */
  grave?: boolean;
  /** Only from the files that still have all their records. */
  whole?: boolean;
}

export interface Page {
  /** Oldest first. */
  entries: Entry[];
  /** Whether there are others further on in the direction of travel. */
  more: boolean;
}

export const segmentAt = (folder: string, first: number, stage: Stage = 'whole'): Segment => ({
  first,
  path: join(folder, `${String(first).padStart(16, '0')}${SUFFIXES[stage]}`),
  stage,
});

/** Undefined for a file that is not named as a journal's are. */
export function segmentOf(path: string): Segment | undefined {
  const [name, stage = 'whole'] = SEGMENT_NAME.exec(basename(path)) ?? [];
  return name === undefined ? undefined : { first: Number.parseInt(name, 10), path, stage: stage as Stage };
}

/** A crash, or a copy of a running daemon's folder, can leave one file at two stages. The fuller one counts. */
export async function listSegments(folder: string): Promise<Segment[]> {
  const names = new Set((await readdir(folder)).filter((name) => SEGMENT_NAME.test(name)));
  return [...new Set([...names].map((name) => name.slice(0, 16)))].sort().map((digits) =>
    segmentAt(
      folder,
      Number(digits),
      STAGES.find((stage) => names.has(digits + SUFFIXES[stage])),
    ),
  );
}

/** A crash while two thinned files were being joined leaves the second one's records in both. */
export function withoutCopies(entries: Entry[], file?: Segment, next?: Segment): Entry[] {
  return file && file.stage !== 'whole' && next ? entries.filter(({ seq }) => seq < next.first) : entries;
}

/**
 * Empty if the file has gone, as the oldest does when the journal is full. It is read as a stream because Node does not
 * list a hung `readFile` among its active resources, and the exit would then wait for it.
 */
export const readSegment = ({ path }: Segment): Promise<string> =>
  text(createReadStream(path, { encoding: 'utf8', highWaterMark: 512 * 1024 })).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return '';
      throw error;
    },
  );

export function pageOf(entries: readonly Entry[], { after, before = Infinity, limit }: Query): Page {
  const matching = entries.filter(({ seq }) => seq > (after ?? 0) && seq < before);
  return {
    entries: after === undefined ? matching.slice(-limit) : matching.slice(0, limit),
    more: matching.length > limit,
  };
}

/** Reads no more files than the page needs, and lets the event loop turn between them. */
export async function readPage<File extends Segment>(
  segments: readonly File[],
  query: Query,
  entriesOf: (segment: File) => Promise<Entry[]>,
): Promise<Page> {
  const { after, before = Infinity } = query;
  const wanted = segments.filter(
    ({ first, stage }, index) =>
      first < before &&
      (segments[index + 1]?.first ?? Infinity) > (after ?? 0) + 1 &&
      (stage === 'whole' || !query.whole),
  );
  let page: Page = { entries: [], more: false };
  for (const segment of after === undefined ? wanted.reverse() : wanted) {
    const entries = await entriesOf(segment);
    if (entries.length === 0) continue;
    page = pageOf(after === undefined ? entries.concat(page.entries) : page.entries.concat(entries), query);
    if (page.more) break;
  }
  return page;
}
