import { open, stat } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { UserError } from '../../core/user-error.ts';
import { count } from '../../findings/words.ts';
import type { Evidence } from '../../fleet/evidence.ts';
import { JournalReader } from '../../fleet/journal-reader.ts';
import type { ClusterLabels } from '../../fleet/model.ts';
import { decode } from '../../journal/format.ts';
import { listSegments, SEGMENT_NAME, segmentOf, withoutCopies } from '../../journal/segments.ts';
import { parseRecord } from '../../journal/shapes.ts';
import { Journald } from './journald.ts';

/** Far above any record. A file with no line breaks is refused before it fills the memory. */
const MAX_LINE = 16 * 1024 * 1024;

/** Whole lines, many at a time. `-` is the standard input. */
async function* blocksOf(path: string): AsyncGenerator<string> {
  const stream = path === '-' ? process.stdin : (await open(path)).createReadStream({ highWaterMark: 512 * 1024 });
  let rest = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const end = chunk.lastIndexOf('\n') + 1;
    if (end > 0) yield rest + chunk.slice(0, end);
    rest = end > 0 ? chunk.slice(end) : rest + chunk;
    if (rest.length > MAX_LINE) throw new UserError(`${path}: a line is over ${MAX_LINE} characters`);
  }
  yield rest;
}

/** Files that follow on from each other are one journal, so a tenure that opens in one can close in the next. */
export async function filesOf(paths: readonly string[]): Promise<{ name: string; files: string[] }[]> {
  const journals = new Map<string, Set<string>>();
  for (const path of paths) {
    const isFolder = path !== '-' && (await stat(path).catch(refuse(path))).isDirectory();
    const files = isFolder ? (await listSegments(path).catch(refuse(path))).map((segment) => segment.path) : [path];
    if (files.length === 0)
      throw new UserError(`${path}: no journal files in this folder; give a daemon's --storage.path`);
    for (const file of files) {
      const name = SEGMENT_NAME.test(basename(file)) ? resolve(dirname(file)) : file;
      journals.set(name, (journals.get(name) ?? new Set<string>()).add(name === file ? file : resolve(file)));
    }
  }
  return [...journals].map(([name, files]) => ({ name, files: [...files].sort() }));
}

const refuse = (path: string) => (error: NodeJS.ErrnoException) => {
  if (error.code === undefined) throw error;
  const hint = error.code === 'ENOENT' ? "; a daemon's address starts with http:// or https://" : '';
  throw new UserError(`${path}: cannot be read (${error.code})${hint}`);
};

/** Reads one journal, or one export of `journalctl -o json`, into the evidence. */
export async function readFiles(
  evidence: Evidence,
  name: string,
  files: readonly string[],
  clusterOf: (host: string) => ClusterLabels | undefined,
): Promise<void> {
  // A file made with `cat` may hold the journals of several hosts.
  const readers = new Map<string, JournalReader>();
  const journald = new Journald();
  const lines = { good: 0, damaged: 0, unknown: 0 };
  const readOne = async (file: string, next = '') => {
    for await (const block of blocksOf(file)) {
      if (lines.good === 0 && journald.read(block)) continue;
      const { damaged, unknown, ...decoded } = decode(block);
      const entries = withoutCopies(decoded.entries, segmentOf(file), segmentOf(next));
      const records = entries.flatMap(({ json }) => parseRecord(json) ?? []);
      for (const record of records) {
        const reader = readers.get(record.host) ?? new JournalReader(evidence, { cluster: clusterOf(record.host) });
        readers.set(record.host, reader);
        reader.add(record);
      }
      lines.good += records.length;
      lines.damaged += damaged + entries.length - records.length;
      lines.unknown += unknown;
    }
  };
  for (const [index, file] of files.entries()) {
    await readOne(file, files[index + 1]).catch((error) => {
      // A running daemon may just have dropped its oldest file.
      if (error.code !== 'ENOENT') refuse(file)(error);
    });
  }
  if (journald.entries > 0) return journald.addTo(evidence, name);
  if (lines.good + lines.unknown === 0)
    throw new UserError(`${name}: neither a skewwatch journal nor the output of journalctl -o json`);
  for (const reader of readers.values()) reader.finish();
  if (lines.damaged > 0) evidence.gaps.push(`${name}: ${count(lines.damaged, 'damaged line')} could not be read.`);
  if (lines.unknown > 0)
    evidence.gaps.push(`${name}: ${count(lines.unknown, 'line')} of a later format; upgrade skewwatch to read them.`);
}
