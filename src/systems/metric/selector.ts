import { createRequire } from 'node:module';

export interface Matcher {
  label: string;
  operator: string;
  value: string;
  /** The one value that it accepts, if its operator is `=`. */
  equals?: string;
  accepts(value: string): boolean;
}

export interface Selector {
  name: string;
  matchers: Matcher[];
}

// Loaded on first use: most daemons have no selector, and most selectors have no pattern.
const require = createRequire(import.meta.url);
const promql = (): typeof import('@prometheus-io/lezer-promql') => require('@prometheus-io/lezer-promql');
const re2 = (): typeof import('re2js') => require('re2js');

type SyntaxNode = ReturnType<ReturnType<typeof promql>['parser']['parse']>['topNode'];

const MAX_LENGTH = 4096;
/** Matching takes time in proportion to a pattern's compiled size, and `x{1000}` is short to write. */
const MAX_PATTERN_SIZE = 5000;
const NOT_A_SELECTOR = 'expected a series selector such as leader_status{name="billing"}';

const ESCAPE = /(\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|.))/s;
const CONTROLS: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** The bytes for which one of Go's escapes stands, given without its backslash. */
function escapedBytes(code: string, quote: string): Buffer {
  if (code.length === 1) {
    const char = code === '\\' || code === quote ? code : CONTROLS[code];
    if (char) return Buffer.from(char);
  } else if (/^[0-3]/.test(code)) {
    return Buffer.of(Number.parseInt(code, 8));
  } else {
    const value = Number.parseInt(code.slice(1), 16);
    if (code.startsWith('x')) return Buffer.of(value);
    if (value <= 0x10ffff && (value < 0xd800 || value > 0xdfff)) return Buffer.from(String.fromCodePoint(value));
  }
  throw new SyntaxError('a backslash starts an unknown escape; in a pattern write \\\\. for \\. and \\\\d for \\d');
}

function unquote(literal: string): string {
  const quote = literal.charAt(0);
  if (literal.length < 2 || !literal.endsWith(quote)) throw new SyntaxError(NOT_A_SELECTOR);
  const inside = literal.slice(1, -1);
  if (quote === '`') return inside;
  const parts = inside.split(ESCAPE).map((part, i) => (i % 2 ? escapedBytes(part.slice(1), quote) : Buffer.from(part)));
  return Buffer.concat(parts).toString();
}

/** RE2, as in Prometheus. JavaScript's own patterns have another syntax, and can take exponential time. */
function compilePattern(source: string): (value: string) => boolean {
  const { RE2JS } = re2();
  let pattern: InstanceType<typeof RE2JS>;
  try {
    pattern = RE2JS.compile(source, RE2JS.DOTALL);
  } catch {
    throw new SyntaxError('expected a pattern in RE2 syntax, which has no lookaround and no backreference');
  }
  if (pattern.programSize() > MAX_PATTERN_SIZE) throw new SyntaxError('expected a pattern with fewer repetitions');
  return (value) => pattern.testExact(value);
}

function readMatcher(node: SyntaxNode, source: string): Matcher {
  const textOf = (part: SyntaxNode | null) => source.slice(part?.from, part?.to);
  // A quoted name that stands alone is the metric's.
  if (node.name === 'QuotedLabelName') return matcher('__name__', '=', unquote(textOf(node)));
  const label = node.name === 'QuotedLabelMatcher' ? unquote(textOf(node.firstChild)) : textOf(node.firstChild);
  return matcher(label, textOf(node.getChild('MatchOp')), unquote(textOf(node.lastChild)));
}

function matcher(label: string, operator: string, wanted: string): Matcher {
  const matches = operator.endsWith('~') ? compilePattern(wanted) : (value: string) => value === wanted;
  const negated = operator.startsWith('!');
  return {
    label,
    operator,
    value: wanted,
    equals: operator === '=' ? wanted : undefined,
    accepts: (value) => matches(value) !== negated,
  };
}

function parse(source: string): Selector {
  if (source.length > MAX_LENGTH) throw new SyntaxError(`expected a selector of at most ${MAX_LENGTH} characters`);
  const tree = promql().parser.parse(source);
  const matchers: Matcher[] = [];
  let name: string | undefined;
  tree.iterate({
    enter({ type }) {
      if (type.isError) throw new SyntaxError(NOT_A_SELECTOR);
    },
  });
  tree.iterate({
    enter({ node }) {
      if (['PromQL', 'VectorSelector', 'LabelMatchers', 'LineComment'].includes(node.name)) return true;
      if (node.name === 'Identifier') name = source.slice(node.from, node.to);
      else if (node.parent?.name === 'LabelMatchers') matchers.push(readMatcher(node, source));
      else throw new SyntaxError(NOT_A_SELECTOR);
      return false;
    },
  });
  const names = [...(name ? [name] : []), ...matchers.filter(isOfName).map(({ equals }) => equals)];
  if (!names[0] || names.length > 1) throw new SyntaxError('expected a selector that names one metric, once');
  return { name: names[0], matchers: matchers.filter((one) => !isOfName(one)) };
}

const isOfName = ({ label }: Matcher) => label === '__name__';

/** The members of an election share a selector, and so its compiled patterns. */
const parsed = new Map<string, Selector>();
const MAX_REMEMBERED = 1000;

/**
 * Reads a series selector such as `up{job=~"a.*"}` as Prometheus does. Throws a SyntaxError, whose message is fit to
 * show and never quotes the source, if Prometheus would refuse it or if it does not name one metric.
 */
export function parseSelector(source: string): Selector {
  if (parsed.size > MAX_REMEMBERED) parsed.clear();
  return parsed.getOrInsertComputed(source, parse);
}
