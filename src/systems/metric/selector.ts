import { ProbeError } from '../../core/probe.ts';

export interface Selector {
  name: string;
  matchers: { label: string; accepts(value: string): boolean }[];
}

const QUOTED = String.raw`"((?:[^"\\]|\\.)*)"`;
const SELECTOR = /^\s*([a-zA-Z_:][\w:]*)\s*(?:\{(.*)\})?\s*$/;
const MATCHER = new RegExp(String.raw`\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*(?:${QUOTED}|'([^']*)')\s*(?:,\s*|$)`, 'g');
const LABEL = new RegExp(String.raw`(\w+)\s*=\s*${QUOTED}`, 'g');
const AFTER_NAME = new RegExp(String.raw`^(?:[ \t]*\{((?:[^"}]|${QUOTED})*)\}[ \t]*|[ \t]+)(?<value>\S+)`);

const unescaped = (quoted: string) => quoted.replace(/\\(.)/g, (_, char: string) => (char === 'n' ? '\n' : char));

/** Reads a PromQL series selector such as `up{job="a"}`. Throws a SyntaxError if it is none. */
export function parseSelector(source: string): Selector {
  const [, name, inside = ''] = SELECTOR.exec(source) ?? [];
  if (name === undefined || inside.replace(MATCHER, '').trim() !== '') throw new SyntaxError('not a selector');
  const matchers = [...inside.matchAll(MATCHER)].map(([, label = '', operator = '', double, single]) => {
    const wanted = unescaped(double ?? single ?? '');
    const pattern = operator.endsWith('~') ? new RegExp(`^(?:${wanted})$`, 's') : undefined;
    const negated = operator.startsWith('!');
    return { label, accepts: (value: string) => (pattern ? pattern.test(value) : value === wanted) !== negated };
  });
  return { name, matchers };
}

const NEWLINE = 10;

/** The lines that start with `name`. The bytes are searched as they came, so a large exposition is never decoded or copied. */
function* linesStarting(chunks: readonly Buffer[], name: string): Generator<string> {
  const needle = Buffer.from(name);
  let unfinished: Buffer[] = [];
  function* search(lines: Buffer) {
    for (let at = lines.indexOf(needle); at >= 0; at = lines.indexOf(needle, at + 1)) {
      if (at > 0 && lines[at - 1] !== NEWLINE) continue;
      const end = lines.indexOf(NEWLINE, at);
      yield lines.toString('utf8', at, end < 0 ? lines.length : end);
    }
  }
  for (const chunk of chunks) {
    const first = chunk.indexOf(NEWLINE);
    if (first < 0) {
      unfinished.push(chunk);
      continue;
    }
    const last = chunk.lastIndexOf(NEWLINE);
    yield* search(Buffer.concat([...unfinished, chunk.subarray(0, first)]));
    yield* search(chunk.subarray(first + 1, last + 1));
    unfinished = [chunk.subarray(last + 1)];
  }
  yield* search(Buffer.concat(unfinished));
}

/** The values of the series that the selector picks from a text exposition. */
export function selectValues(chunks: readonly Buffer[], { name, matchers }: Selector): number[] {
  const values: number[] = [];
  for (const line of linesStarting(chunks, name)) {
    const parts = AFTER_NAME.exec(line.slice(name.length));
    if (!parts) continue;
    const labels = new Map(
      [...(parts[1] ?? '').matchAll(LABEL)].map(([, label, value = '']) => [label, unescaped(value)]),
    );
    if (matchers.every(({ label, accepts }) => accepts(labels.get(label) ?? '')))
      values.push(Number(parts.groups?.value));
  }
  return values;
}

/** The one value that the selector picks. Series that disagree are no answer. */
export function selectValue(chunks: readonly Buffer[], selector: Selector): number {
  const [value, ...others] = new Set(selectValues(chunks, selector));
  if (value === undefined)
    throw new ProbeError('not_found', `no series of ${selector.name} matches; check the selector`);
  if (others.length > 0)
    throw new ProbeError(
      'ambiguous',
      `several series of ${selector.name} match and disagree; add labels to the selector`,
    );
  return value;
}
