import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { name, section, text } from '../fields.ts';
import { type Finder, type Found, splitAddress } from './address.ts';

export const fileSdSchema = section({
  targets_file: text.regex(/^[^*]*(\*[^*/]*)?$/, 'expected at most one *, in the last part of the path'),
  labels: z.record(text, z.string()).default({}),
});

/** YAML's failsafe schema reads a key with no value as empty text. */
const orBlank = <T>(schema: z.ZodType<T>) => z.preprocess((value) => value || undefined, schema.optional());

const groupsSchema = z.array(
  z.object({ targets: orBlank(z.array(z.string())), labels: orBlank(z.record(z.string(), z.string())) }),
);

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
  groups: z.infer<typeof groupsSchema>;
}

async function parseYaml(source: string): Promise<unknown> {
  const [{ parseDocument }, { expandAliases }] = await Promise.all([import('yaml'), import('../../core/yaml.ts')]);
  // The failsafe schema reads every scalar as text, which is what a label is.
  const document = parseDocument(source, { schema: 'failsafe', merge: true, uniqueKeys: false, logLevel: 'error' });
  if (document.errors[0]) throw document.errors[0];
  expandAliases(document);
  return document.toJS();
}

/** Parsing a large file holds up every probe, so it is done only when the text has changed. */
async function readGroups(file: string, last?: Parsed): Promise<Parsed> {
  if ((await stat(file).catch(unreadable)).size > limits.configBytes)
    throw new ProbeError('too_large', `targets_file is over ${limits.configBytes} bytes; split it`);
  const source = new TextDecoder().decode(await readFile(file).catch(unreadable));
  if (source === last?.source) return last;
  try {
    return {
      source,
      groups: groupsSchema.parse(file.endsWith('.json') ? JSON.parse(source) : await parseYaml(source)),
    };
  } catch {
    throw malformed('expected a list of groups, each with "targets" and perhaps "labels"');
  }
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
  const read = async (file: string) => [file, await readGroups(file, parsed.get(file))] as const;
  return {
    async find() {
      parsed = new Map(await Promise.all((await matchingFiles(targets_file)).map(read)));
      return [...parsed.values()]
        .flatMap(({ groups }) => groups)
        .filter(({ labels }) => Object.entries(wanted).every(([label, value]) => (labels?.[label] ?? '') === value))
        .flatMap(({ targets, labels }) => (targets ?? []).map((target) => found(target, labels ?? {})));
    },
    close() {},
  };
}
