import { mkdir, open, rm, stat } from 'node:fs/promises';
import { decode, encode, numbered } from './format.ts';
import { type Lock, lockFolder } from './lock.ts';
import { listSegments, type Page, type Query, readPage, readSegment, type Segment, segmentAt } from './segments.ts';

/** Small enough to read and check one in a few milliseconds, between two probes. */
const SEGMENT_BYTES = 256 * 1024;

/** The journal's files. It shows a record only once the disk has it. */
export class SegmentStore {
  #segments: (Segment & { bytes: number })[] = [];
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
    return this.#segments.reduce((sum, { bytes }) => sum + bytes, 0);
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

  read(query: Query): Promise<Page> {
    return readPage(this.#segments, { ...query, before: Math.min(query.before ?? Infinity, this.#lastSeq + 1) });
  }

  /** Writes the first of these records, as many as one file has room for, and returns how many. */
  async write(records: readonly string[]): Promise<number> {
    if (!(await this.#lock?.held())) await this.open();
    const segmentBytes = Math.min(SEGMENT_BYTES, this.#maxBytes / 4);
    const last = this.#segments.at(-1);
    const segment =
      last && last.bytes < segmentBytes ? last : { ...segmentAt(this.#folder, this.#lastSeq + 1), bytes: 0 };
    let text = this.#tornTail && segment === last ? '\n' : '';
    let count = 0;
    for (const fields of records) {
      text += encode(numbered(this.#lastSeq + ++count, fields));
      if (segment.bytes + text.length >= segmentBytes) break;
    }
    const bytes = Buffer.from(text);
    while (this.#segments.length > 1 && this.bytes + bytes.length > this.#maxBytes) await this.#dropOldest();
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
    const listed = await listSegments(this.#folder);
    const segments = await Promise.all(listed.map(async (file) => ({ ...file, bytes: (await stat(file.path)).size })));
    const last = segments.at(-1);
    const text = last ? await readSegment(last) : '';
    const { entries, damaged, unknown } = decode(text);
    // A line that cannot be read may once have been shown, so its number is not given out again.
    const highest = Math.max(entries.at(-1)?.seq ?? 0, (last?.first ?? 1) - 1 + entries.length + damaged + unknown);
    this.#segments = segments;
    this.#tornTail = text !== '' && !text.endsWith('\n');
    this.#lastSeq = Math.max(this.#lastSeq, highest);
  }

  async #dropOldest(): Promise<void> {
    await rm(this.#segments[0]?.path ?? '', { force: true });
    this.#segments.shift();
  }

  async #append(segment: Segment & { bytes: number }, bytes: Buffer): Promise<void> {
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
