import { dirname, resolve } from 'node:path';
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import type { z } from 'zod';
import { UserError } from '../core/user-error.ts';
import { expandAliases, YamlFault } from '../core/yaml.ts';
import { readSourceSync, type Source } from './source.ts';

const MAX_FAULTS_SHOWN = 20;
/** Finding a fault's line takes a pass over its mapping. */
const MAX_FAULTS_PLACED = 1000;

/** The parser's own messages can quote the file, and so a secret. These stand in for them. */
const SYNTAX_FAULTS: Record<string, string> = {
  TAB_AS_INDENT: 'expected spaces, not tabs, for indentation',
  MULTIPLE_DOCS: 'expected one YAML document; remove the second "---"',
  BAD_INDENT: 'expected this line to be indented like its neighbours, and every bracket before it closed',
  BLOCK_AS_IMPLICIT_KEY: 'expected one "key: value" a line; check the indentation, and quote a value that holds ": "',
  MULTILINE_IMPLICIT_KEY: 'expected "key: value", with a space after the colon',
  MISSING_CHAR: 'expected a closing quote or bracket, a comma, a "-", or a colon and a space',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; use single quotes',
};
const PASTED: [sign: RegExp, message: string][] = [
  [/\u00a0/, 'this line has a no-break space; type it again with plain spaces'],
  [/^```/, 'this line is a Markdown fence; remove it'],
];
const QUOTE_IT = 'not valid YAML; check the indentation, and quote a value that starts with a special character';

const STRAY_KEY =
  'an unknown key with no value; check its spelling and the space after its colon, and quote a value that holds a comma';

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  object: 'a mapping of keys',
  record: 'a mapping of keys',
  array: 'a list',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

/** Where a key takes one mapping or a list of them, the faults worth telling are those of the form that was written. */
function ofMeantOption(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const [meant, ...others] = issue.errors.filter(
    (faults) => !faults.some(({ code, path }) => code === 'invalid_type' && path.length === 0),
  );
  if (!meant?.some(({ path, code }) => path.length > 0 || code === 'unrecognized_keys') || others.length > 0)
    return [issue];
  return meant.flatMap((fault) => ofMeantOption({ ...fault, path: [...issue.path, ...fault.path] }));
}

function describe(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'invalid_type') return undefined;
  const expected = `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
  if (issue.input === undefined) return `missing; ${expected}`;
  if (typeof issue.input === 'string' && ['number', 'int', 'boolean'].includes(issue.expected))
    return `${expected}, with no quotes`;
  return issue.expected === 'string' && typeof issue.input !== 'object'
    ? `${expected}; put the value in quotes`
    : expected;
}

/** Where a key stands, or else the nearest thing that holds it. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
      : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const marker = pair?.key ?? node;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
  }
  return offset;
}

/** A mistyped `password:hunter2` is all one key, so only a key's first word is shown. */
const showPath = (path: readonly PropertyKey[]) =>
  path
    .map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key).replace(/[^\w-].*/s, '…')}`))
    .join('')
    .replace(/^\./, '');

/** Resolves paths against the file's folder, and drops the top-level keys that are `ignored`. */
function tidy(value: unknown, folder: string, ignored?: (key: string, child: unknown) => boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => tidy(item, folder));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, child]) => !ignored?.(key, child))
      .map(([key, child]) => [
        key,
        key.endsWith('_file') && typeof child === 'string' && child ? resolve(folder, child) : tidy(child, folder),
      ]),
  );
}

/** Parses a strict YAML file. Every fault is reported with its line, its key and what was expected. */
export function parseYaml<T>({ file, text }: Source, schema: z.ZodType<T>, { emptySections = true } = {}): T {
  const lineCounter = new LineCounter();
  const source = text.replace(/\r\n?/g, '\n');
  // Taken as a config, what a failed write leaves would silently end all watching.
  if (source.trim() === '') throw new UserError(`${file}: the file is empty; write {} if the defaults are meant`);
  // At its default level the parser prints warnings that quote the file, as for `password: {{ secret }}`.
  const document = parseDocument(source, {
    lineCounter,
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
  });
  const refuse = (faults: [offset: number, message: string][]): never => {
    const lines = faults
      .sort(([a], [b]) => a - b)
      .map(([offset, message]) => `${file}:${lineCounter.linePos(offset).line}: ${message}`);
    throw new UserError(lines.slice(0, MAX_FAULTS_SHOWN).join('\n'));
  };

  const [syntax] = [...document.errors, ...document.warnings];
  if (syntax) {
    const line = source.split('\n')[lineCounter.linePos(syntax.pos[0]).line - 1] ?? '';
    const pasted = PASTED.find(([sign]) => sign.test(line))?.[1];
    refuse([[syntax.pos[0], pasted ?? SYNTAX_FAULTS[syntax.code] ?? QUOTE_IT]]);
  }
  try {
    expandAliases(document);
  } catch (error) {
    refuse([error instanceof YamlFault ? [error.offset, error.message] : [0, 'expected less deep nesting']]);
  }

  // An `x-` key only holds anchors.
  const ignored = (key: string, child: unknown) => key.startsWith('x-') || (emptySections && child === null);
  let plain: unknown;
  try {
    plain = tidy(document.toJS() ?? {}, dirname(file), ignored);
  } catch {
    refuse([[0, 'expected only mappings after "<<"']]);
  }
  const result = schema.safeParse(plain, { error: describe, reportInput: true });
  if (result.success) return result.data;
  return refuse(
    result.error.issues
      .flatMap(ofMeantOption)
      .slice(0, MAX_FAULTS_PLACED)
      .map((issue) => {
        const [unknown] = issue.code === 'unrecognized_keys' ? issue.keys : [];
        const path = unknown === undefined ? issue.path : [...issue.path, unknown];
        // Between braces, the rest of an unquoted `password: a,b` is read as a key with no value.
        const stray = unknown !== undefined && (issue.input as Record<string, unknown>)[unknown] === null;
        const subject = showPath(stray ? issue.path : path);
        return [offsetOf(document, path), `${subject && `${subject}: `}${stray ? STRAY_KEY : issue.message}`];
      }),
  );
}

export const readYamlFile = <T>(file: string, schema: z.ZodType<T>, options?: { emptySections?: boolean }): T =>
  parseYaml(readSourceSync(file), schema, options);
