import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { callApart } from '../apart.ts';
import { name, section, text } from '../fields.ts';
import { type Finder, type Found, splitAddress } from './address.ts';
import { parseGroups, type TargetGroups } from './target-groups.ts';

export const fileSdSchema = section({
  targets_file: text.regex(/^[^*]*(\*[^*/]*)?$/, 'expected at most one *, in the last part of the path'),
  labels: z.record(text, z.string()).default({}),
});

/** A longer text would hold up the probes for too long, so another process parses it. */
const PARSED_HERE_BYTES = 32 * 1024;

const memberLabels = z.object({ member: name.optional(), host: name.optional(), holder: text.optional() });

const malformed = (what: string) => new ProbeError('malformed', `${what}; check the file that targets_file names`);

function unreadable(error: unknown): never {
  const { code } = error as NodeJS.ErrnoException;
  throw new ProbeError('not_found', `cannot read targets_file (${code}); check its path and permissions`);
}

async function matchingFiles(pattern: string): Promise<string[]> {
  const [before = '', after] = basename(pattern).split('*');
  if (after === undefined) return [pattern];
  const names = await readdir(dirname(pattern)).catch(unreadable);
  const matches = names.filter((file) => file.startsWith(before) && file.slice(before.length).endsWith(after));
  if (matches.length === 0) unreadable({ code: 'ENOENT' });
  return matches.sort().map((file) => join(dirname(pattern), file));
}

interface Parsed {
  source: string;
  /** Undefined for a malformed file. */
  groups?: TargetGroups;
}

/** Parses the file only if its text has changed. */
async function readGroups(file: string, last?: Parsed): Promise<Parsed> {
  if ((await stat(file).catch(unreadable)).size > limits.configBytes)
    throw new ProbeError('too_large', `targets_file is over ${limits.configBytes} bytes; split it`);
  const source = new TextDecoder().decode(await readFile(file).catch(unreadable));
  if (source === last?.source) return last;
  const groups = await (source.length <= PARSED_HERE_BYTES
    ? parseGroups({ file, source })
    : callApart<typeof parseGroups>(new URL('target-groups', import.meta.url), 'parseGroups', { file, source }));
  return { source, groups };
}

function found(target: string, labels: Record<string, string>): Found {
  const address = splitAddress(target);
  if (!address) throw malformed('expected each target to be host:port');
  const { data } = memberLabels.safeParse(labels);
  if (!data) throw malformed('expected one short line of text in the labels "member", "host" and "holder"');
  const { member, ...known } = data;
  return { ...known, ...address, name: member };
}

export function fileSdFinder({ targets_file, labels: wanted }: z.infer<typeof fileSdSchema>): Finder {
  let parsed = new Map<string, Parsed>();
  return {
    async find() {
      // One at a time, since each may start a process.
      const latest = new Map<string, Parsed>();
      for (const file of await matchingFiles(targets_file)) latest.set(file, await readGroups(file, parsed.get(file)));
      parsed = latest;
      return [...parsed.values()]
        .flatMap(({ groups }) => {
          if (!groups) throw malformed('expected a list of groups, each with "targets" and perhaps "labels"');
          return groups;
        })
        .filter(({ labels }) => Object.entries(wanted).every(([label, value]) => (labels?.[label] ?? '') === value))
        .flatMap(({ targets, labels }) => (targets ?? []).map((target) => found(target, labels ?? {})));
    },
    close() {},
  };
}
