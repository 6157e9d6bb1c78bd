import { mkdir, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { largest } from '../core/collections.ts';
import { decode, type Entry, encode, numbered } from './format.ts';
import { type Lock, lockFolder } from './lock.ts';
import { ReadQueue } from './read-queue.ts';
import { GRAVE_TEXT, graveEntries, MOST_NEIGHBOURS, OVERLAP_TEXT, Retention } from './retention.ts';
import {
  listSegments,
  type Page,
  type Query,
  readPage,
  readSegment,
  type Segment,
  STAGES,
  type Stage,
  segmentAt,
  withoutCopies,
} from './segments.ts';
import { parseRecord } from './shapes.ts';

/** Small enough to read and check one in a few milliseconds, between two probes. */
const SEGMENT_BYTES = 256 * 1024;
/** A thinned file can be tiny, and still takes a block of the disk. Past one for this many bytes of the cap, they are joined. */
const CAP_PER_THINNED_FILE = 16 * 1024;
/** A read starts again if one of its files is thinned meanwhile. */
const READ_TRIES = 5;

interface StoredSegment extends Segment {
  bytes: number;
  /** The numbers of its records of a wrong shape. Absent until it has been checked. */
  unsound?: Set<number>;
  /** These two are absent until it has been read, and while it is still written to. */
  hasGrave?: boolean;
  hasOverlap?: boolean;
}

const sizeOf = (segments: readonly StoredSegment[]) => segments.reduce((sum, { bytes }) => sum + bytes, 0);

/** The two thinned files in a row that make the smallest file together, if that is no larger than any other. */
function smallestPair(segments: readonly StoredSegment[]): [StoredSegment, StoredSegment] | undefined {
  const pairs = segments.slice(1).map((newer, index) => [segments[index], newer] as [StoredSegment, StoredSegment]);
  const joinable = pairs.filter(
    (pair) => pair.every(({ stage }) => stage !== 'whole') && sizeOf(pair) <= SEGMENT_BYTES,
  );
  return largest(joinable, (pair) => -sizeOf(pair));
}

/** The journal's files. It shows a record only once the disk has it, and never one of a wrong shape. */
export class SegmentStore {
  #segments: StoredSegment[] = [];
  readonly #reads = new ReadQueue();
  readonly #retention = new Retention();
  #lock?: Lock;
  #tornTail = false;
  #lastSeq = 0;
  readonly #folder: string;
  readonly #maxBytes: number;

  constructor(folder: string, maxBytes: number) {
    this.#folder = folder;
    this.#maxBytes = maxBytes;
  }

  get lastSeq(): number {
    return this.#lastSeq;
  }

  get bytes(): number {
    return sizeOf(this.#segments);
  }

  /** If this throws, what the folder holds may still be readable. */
  async open(): Promise<void> {
    await this.close();
    try {
      await mkdir(this.#folder, { recursive: true, mode: 0o750 });
      this.#lock = await lockFolder(this.#folder);
    } catch (error) {
      await this.#survey().catch(() => {});
      throw error;
    }
    await this.#survey().catch(async (error) => {
      await this.close();
      throw error;
    });
  }

  async read(query: Query): Promise<Page> {
    const before = Math.min(query.before ?? Infinity, this.#lastSeq + 1);
    for (let tries = 1; ; tries++) {
      const read = new Set<StoredSegment>();
      const page = await readPage(this.#segments, { ...query, before }, async (segment) => {
        if (query.grave && segment.hasGrave === false) return [];
        read.add(segment);
        const text = await this.#reads.run(() => this.#textOf(segment));
        if (!query.grave) return this.#entriesIn(segment, text);
        return GRAVE_TEXT.test(text) ? graveEntries(this.#entriesIn(segment, text)) : [];
      });
      if (tries === READ_TRIES || read.isSubsetOf(new Set(this.#segments))) return page;
    }
  }

  /** Writes the first of these records, as many as one file has room for, and returns how many. */
  async write(records: readonly string[]): Promise<number> {
    if (!(await this.#lock?.held())) await this.open();
    const segmentBytes = Math.min(SEGMENT_BYTES, this.#maxBytes / 4);
    const last = this.#segments.at(-1);
    const segment =
      last?.stage === 'whole' && last.bytes < segmentBytes
        ? last
        : { ...segmentAt(this.#folder, this.#lastSeq + 1), bytes: 0, unsound: new Set<number>() };
    let text = this.#tornTail && segment === last ? '\n' : '';
    let count = 0;
    for (const fields of records) {
      text += encode(numbered(this.#lastSeq + ++count, fields));
      if (segment.bytes + text.length >= segmentBytes) break;
    }
    const bytes = Buffer.from(text);
    while (this.#segments.length > 1 && this.bytes + bytes.length > this.#maxBytes) await this.#makeRoom();
    await this.#append(segment, bytes);
    segment.bytes += bytes.length;
    if (segment !== last) this.#segments.push(segment);
    this.#tornTail = false;
    this.#lastSeq += count;
    return count;
  }

  async close(): Promise<void> {
    const lock = this.#lock;
    this.#lock = undefined;
    await lock?.release();
  }

  async #survey(): Promise<void> {
    const segments: StoredSegment[] = [];
    // One at a time, so that a hung disk holds only one thread.
    for (const file of await listSegments(this.#folder))
      segments.push({ ...file, bytes: (await stat(file.path)).size });
    const last = segments.at(-1);
    const text = last ? await readSegment(last) : '';
    const { entries, damaged, unknown } = decode(text);
    const lastSound = entries.findLast(({ json }) => parseRecord(json));
    // A line that cannot be read may once have been shown, so its number is not given out again.
    const highest = Math.max(lastSound?.seq ?? 0, (last?.first ?? 1) - 1 + entries.length + damaged + unknown);
    this.#segments = segments;
    this.#tornTail = text !== '' && !text.endsWith('\n');
    this.#lastSeq = Math.max(this.#lastSeq, highest);
  }

  async #textOf(segment: StoredSegment): Promise<string> {
    const isComplete = segment !== this.#segments.at(-1);
    const text = await readSegment(segment);
    if (isComplete) {
      segment.hasGrave ??= GRAVE_TEXT.test(text);
      segment.hasOverlap ??= OVERLAP_TEXT.test(text);
    }
    return text;
  }

  #entriesIn(segment: StoredSegment, text: string): Entry[] {
    const entries = withoutCopies(decode(text).entries, segment, this.#after(segment));
    segment.unsound ??= new Set(entries.filter(({ json }) => !parseRecord(json)).map(({ seq }) => seq));
    const { unsound } = segment;
    return unsound.size === 0 ? entries : entries.filter(({ seq }) => !unsound.has(seq));
  }

  /** Routine records go first. Grave ones may fill half the journal, and their neighbours half of that. */
  async #makeRoom(): Promise<void> {
    const older = this.#segments.slice(0, -1);
    const { whole = [], kept = [], grave = [] } = Object.groupBy(older, ({ stage }) => stage);
    const [oldest] = older as [StoredSegment];
    const joinable = kept.length + grave.length > this.#maxBytes / CAP_PER_THINNED_FILE && smallestPair(older);
    if (joinable) return this.#join(...joinable);
    if (whole[0] && sizeOf(kept) + sizeOf(grave) <= this.#maxBytes / 2) return this.#thin(whole[0]);
    if (grave[0] && sizeOf(kept) <= this.#maxBytes / 4) return this.#replace(grave[0], []);
    let stripped = kept[0] ?? oldest;
    // The records around an overlap are the last to go.
    for (const segment of kept) {
      if (segment.hasOverlap === undefined) await this.#textToThin(segment);
      if (segment.hasOverlap) continue;
      stripped = segment;
      break;
    }
    await this.#replace(stripped, graveEntries(await this.#entriesOf(stripped)), 'grave');
  }

  /** For making room. A file that another account left behind goes whole, or no new record could ever be written. */
  #textToThin(segment: StoredSegment): Promise<string> {
    return this.#textOf(segment).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'EACCES') return '';
      throw error;
    });
  }

  async #entriesOf(segment: StoredSegment): Promise<Entry[]> {
    return this.#entriesIn(segment, await this.#textToThin(segment));
  }

  #after(segment: StoredSegment): StoredSegment | undefined {
    return this.#segments.find(({ first }) => first > segment.first);
  }

  async #join(older: StoredSegment, newer: StoredSegment): Promise<void> {
    const entries = [...(await this.#entriesOf(older)), ...(await this.#entriesOf(newer))];
    await this.#replace(older, entries, older.stage === newer.stage ? older.stage : 'kept');
    await this.#replace(newer, []);
  }

  async #thin(segment: StoredSegment): Promise<void> {
    const next = this.#after(segment) as StoredSegment;
    const entries = await this.#entriesOf(segment);
    const following = (await this.#entriesOf(next)).slice(0, MOST_NEIGHBOURS);
    await this.#replace(segment, this.#retention.choose(entries, following), 'kept');
  }

  /** What stays is safely on the disk before the old file goes. */
  async #replace(segment: StoredSegment, staying: readonly Entry[], stage?: Stage): Promise<void> {
    // A crash can leave a second stage behind, which would come back at the next start and hide what was joined since.
    for (const other of STAGES)
      if (other !== segment.stage) await rm(segmentAt(this.#folder, segment.first, other).path, { force: true });
    const successors: StoredSegment[] = [];
    if (staying.length > 0) {
      const bytes = Buffer.from(staying.map(encode).join(''));
      const [draft, successor] = [join(this.#folder, 'thinning.tmp'), segmentAt(this.#folder, segment.first, stage)];
      await writeFile(draft, bytes, { mode: 0o640, flush: true });
      await rename(draft, successor.path);
      await this.#syncFolder();
      successors.push({ ...successor, bytes: bytes.length, unsound: new Set() });
    }
    // The list changes first, so that a read which finds the file gone also sees that it must start again.
    const listed = this.#segments;
    this.#segments = listed.flatMap((each) => (each === segment ? successors : each));
    if (successors[0]?.path === segment.path) return;
    await rm(segment.path, { force: true }).catch((error) => {
      this.#segments = listed;
      throw error;
    });
  }

  async #append(segment: Segment, bytes: Buffer): Promise<void> {
    // Opened each time, so that a file that was removed is not written to for ever.
    const file = await open(segment.path, 'a', 0o640);
    try {
      const { size } = await file.stat();
      try {
        await file.writeFile(bytes);
        await file.datasync();
        if (size === 0) await this.#syncFolder();
      } catch (error) {
        // None of it was shown, and all of it will be written again.
        this.#tornTail = true;
        await file.truncate(size).catch(() => {});
        throw error;
      }
    } finally {
      await file.close();
    }
  }

  async #syncFolder(): Promise<void> {
    const folder = await open(this.#folder, 'r');
    await folder.sync().finally(() => folder.close());
  }
}
