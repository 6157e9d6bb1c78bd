import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import type { BodyReader } from '../http/client.ts';
import { findBytes } from '../kernel/byte-search.ts';
import type { Selector } from './selector.ts';

const NEWLINE = 10;
const MAX_LINE_BYTES = 64 * 1024;
const NOTHING = Buffer.alloc(0);

// Both are sticky, and each character can match in only one way, so a line is read in linear time.
const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
const LABEL = new RegExp(String.raw`[ \t]*(?:(\w+)|${QUOTED})[ \t]*=[ \t]*${QUOTED}[ \t]*(?:,|(?=\}))`, 'ys');
const VALUE = /[ \t]*(?:\}[ \t]*)?([^\s}]+)/y;
const NUMBER = /^[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?|nan)$/i;

const unescaped = (text: string) => text.replace(/\\([\\"n])/g, (_, char: string) => (char === 'n' ? '\n' : char));

/** A name such as `my.metric` is written in quotes, inside the braces. */
export const needsQuotes = (name: string): boolean => !/^[a-zA-Z_:][\w:]*$/.test(name);

/** Reads the labels from `at` on, and the value. */
function readSample(line: string, at: number): { labels: Map<string, string>; value: number } | undefined {
  const labels = new Map<string, string>();
  LABEL.lastIndex = VALUE.lastIndex = at;
  for (let found = LABEL.exec(line); found; found = LABEL.exec(line)) {
    labels.set(found[1] ?? unescaped(found[2] ?? ''), unescaped(found[3] ?? ''));
    VALUE.lastIndex = LABEL.lastIndex;
  }
  const value = VALUE.exec(line)?.[1] ?? '';
  return NUMBER.test(value) ? { labels, value: Number(value.replace(/inf(inity)?/i, 'Infinity')) } : undefined;
}

/** Finds one selector's series in an exposition that comes in pieces. Other lines are never decoded or copied. */
class SeriesSearch {
  values: number[] = [];
  readonly #selector: Selector;
  /** How each of the metric's lines starts. */
  readonly #prefix: Buffer;
  readonly #afterPrefix: RegExp;
  /** Text that a matching line must hold. Looking for it is far cheaper than reading the labels. */
  readonly #hints: string[];
  /** The start of the line that the last piece cut. Undefined if that line is another metric's. */
  #unfinished?: Buffer = NOTHING;
  #bytesParsed = 0;

  constructor(selector: Selector) {
    const quoted = needsQuotes(selector.name);
    this.#selector = selector;
    this.#prefix = Buffer.from(quoted ? `{${JSON.stringify(selector.name)}` : selector.name);
    this.#afterPrefix = quoted ? /^[ \t]*(?:,|(?=\}))/ : /^(?:[ \t]*\{|[ \t])/;
    this.#hints = selector.matchers.flatMap(({ equals }) => (equals && !/["\\\n]/.test(equals) ? `"${equals}"` : []));
  }

  start(): void {
    this.values = [];
    this.#unfinished = NOTHING;
    this.#bytesParsed = 0;
  }

  write(piece: Buffer): void {
    let from = 0;
    if (this.#unfinished?.length !== 0) {
      from = piece.indexOf(NEWLINE) + 1;
      if (this.#unfinished) this.#continueLine(this.#unfinished, from ? piece.subarray(0, from) : piece);
      if (!from) return;
      this.end();
    }
    const tail = piece.lastIndexOf(NEWLINE) + 1;
    for (
      let at = findBytes(piece, this.#prefix, from);
      at >= 0 && at < tail;
      at = findBytes(piece, this.#prefix, from)
    ) {
      from = piece.indexOf(NEWLINE, at) + 1;
      if (at === 0 || piece[at - 1] === NEWLINE) this.#readLine(piece, at, from);
    }
    this.#continueLine(NOTHING, piece.subarray(tail));
  }

  end(): void {
    const line = this.#unfinished;
    if (line && line.length >= this.#prefix.length) this.#readLine(line, 0, line.length);
    this.#unfinished = NOTHING;
  }

  #continueLine(start: Buffer, more: Buffer): void {
    const compared = Math.min(more.length, this.#prefix.length - start.length);
    const isOurs =
      compared <= 0 || this.#prefix.compare(more, 0, compared, start.length, start.length + compared) === 0;
    // Past the limit only the line's start is kept: enough to tell whose it is, and that it is too long.
    if (!isOurs) this.#unfinished = undefined;
    else this.#unfinished = more.length === 0 || start.length > MAX_LINE_BYTES ? start : Buffer.concat([start, more]);
  }

  #readLine(bytes: Buffer, from: number, to: number): void {
    const { name, matchers } = this.#selector;
    const rest = bytes.toString('utf8', from + this.#prefix.length, to);
    const opening = this.#afterPrefix.exec(rest);
    if (!opening) return;
    if (to - from > MAX_LINE_BYTES)
      throw new ProbeError('too_large', `a line of ${name} is over ${MAX_LINE_BYTES} bytes; check the exporter`);
    if (!this.#hints.every((hint) => rest.includes(hint))) return;
    this.#bytesParsed += to - from;
    if (this.#bytesParsed > limits.replyBytes)
      throw new ProbeError('too_large', `${name} has too many series; add a label="value" to the selector`);
    const sample = readSample(rest, opening[0].length);
    if (!sample) throw new ProbeError('malformed', `a line of ${name} is not in Prometheus's text format`);
    if (matchers.every(({ label, accepts }) => accepts(sample.labels.get(label) ?? ''))) this.values.push(sample.value);
  }
}

/** Picks series from a text exposition as it arrives, and keeps nothing else. It holds the latest reply's values. */
export class ExpositionReader implements BodyReader {
  readonly #searches: Map<Selector, SeriesSearch>;

  constructor(selectors: readonly Selector[]) {
    this.#searches = new Map(selectors.map((selector) => [selector, new SeriesSearch(selector)]));
  }

  start(): void {
    for (const search of this.#searches.values()) search.start();
  }

  write(piece: Buffer): void {
    for (const search of this.#searches.values()) search.write(piece);
  }

  end(): void {
    for (const search of this.#searches.values()) search.end();
  }

  /** The value of each series that the selector picked. */
  values(selector: Selector): number[] {
    return this.#searches.get(selector)?.values ?? [];
  }

  /** The one value that the selector picked. Series that disagree are no answer. */
  value(selector: Selector): number {
    const [value, ...others] = new Set(this.values(selector));
    if (value === undefined)
      throw new ProbeError('not_found', `no series of ${selector.name} matches; check the selector`);
    if (others.length > 0)
      throw new ProbeError(
        'ambiguous',
        `several series of ${selector.name} match and disagree; add labels to the selector`,
      );
    return value;
  }
}
