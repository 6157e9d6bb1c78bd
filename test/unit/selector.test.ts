import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ExpositionReader } from '../../src/systems/metric/exposition-reader.ts';
import { parseSelector } from '../../src/systems/metric/selector.ts';

function read(source, chunks) {
  const selector = parseSelector(source);
  const reader = new ExpositionReader([selector]);
  reader.start();
  for (const chunk of chunks) reader.write(Buffer.from(chunk));
  reader.end();
  return { values: reader.values(selector), value: () => reader.value(selector) };
}

const EXPOSITION = Buffer.from(
  [
    '# HELP leads Whether it leads. leads 1',
    '# TYPE leads gauge',
    'misleads 5',
    'leads_total 6',
    'leads{name="a",note="x} \\"y\\" \\\\"} 1',
    'leads{name="bé",} 0 1700000000000',
    'leads { name = "c" } 1.0e0\r',
    'shard{id="7"} +Inf',
    'shard{id="d"} 2',
    '{"my.leads","a.b"="c"} 3',
    'plain\t1',
  ].join('\n'),
);

test.each([
  ['leads', [1, 0, 1]],
  ['leads{name="a"}', [1]],
  ["leads{ name = 'bé', }", [0]],
  ['leads{note="x} \\"y\\" \\\\"}', [1]],
  ['leads{name=~"a|c",note=""}', [1]],
  ['leads{name!~"a|c"}', [0]],
  ['leads{name!="a"}', [0, 1]],
  ['plain', [1]],
  ['lead', []],
  [String.raw`shard{id=~"\\d"}`, [Infinity]],
  ['shard{id=~`\\d`}', [Infinity]],
  ['shard{id=~"(?i)D"}', [2]],
  ['shard{id=~"[[:alpha:]]"} # a comment', [2]],
  [String.raw`leads{name="\142\xc3\xa9"}`, [0]],
  [String.raw`leads{name="b\u00e9"}`, [0]],
  ['{__name__="plain"}', [1]],
  ['{"my.leads","a.b"="c"}', [3]],
])('%s picks %j, wherever the chunks are cut', async (source, values) => {
  const cuts = fc.array(fc.nat(EXPOSITION.length), { maxLength: 8 });
  const property = fc.property(cuts, (at) => {
    const bounds = [0, ...at.sort((a, b) => a - b), EXPOSITION.length];
    const chunks = bounds.slice(1).map((end, i) => EXPOSITION.subarray(bounds[i], end));
    expect(read(source, chunks).values).toEqual(values);
  });
  await fc.assert(property, { seed: 1 });
});

test('series that disagree, or none, are no answer', () => {
  expect(read('leads', [EXPOSITION]).value).toThrow(/disagree/);
  expect(read('leads{name="z"}', [EXPOSITION]).value).toThrow(/no series/);
});

test.each([
  [String.raw`up{job=~"a\.b"}`, /unknown escape/],
  [String.raw`up{job=~"\d"}`, /unknown escape/],
  [String.raw`up{job="\'"}`, /unknown escape/],
  ['up{job=~"(?=a)"}', /RE2/],
  ['up{job=~"(?<=a)b"}', /RE2/],
  [String.raw`up{job=~"(a)\\1"}`, /RE2/],
  [`up{job=~"${'[ab]{1000}'.repeat(9)}"}`, /fewer repetitions/],
  ['up{job="a}', /series selector/],
  ['up{job="a\n}', /series selector/],
  ['up{job=a}', /series selector/],
  ['up{a="b"} or up{c="d"}', /series selector/],
  ['up[5m]', /series selector/],
  ['', /series selector/],
  ['{job="a"}', /one metric/],
  ['up{__name__="down"}', /one metric/],
])('%j is refused', (source, message) => {
  expect(() => parseSelector(source)).toThrow(message);
});

// With a pattern that backtracks, each of these would outlast the test's time limit.
test.each([
  ['a label name without end', `lead{${'a'.repeat(250_000)}} 1\n`, /over 65536 bytes/],
  ['many shorter ones', `lead{${'a'.repeat(60_000)}} 1\n`.repeat(16), /text format/],
  ['blanks without end', `lead{${' '.repeat(60_000)}\n`.repeat(16), /text format/],
  ['digits without end', `lead ${'1'.repeat(60_000)}x\n`.repeat(16), /text format/],
  ['series without end', 'lead{a="b"} 1\n'.repeat(100_000), /too many series/],
])('an exposition with %s is refused, whole or in pieces', (_, text, message) => {
  expect(() => read('lead', [text])).toThrow(message);
  expect(() => read('lead', text.match(/.{1,5000}/gs))).toThrow(message);
});

test("a user's pattern cannot backtrack, and another metric's long line is passed over", () => {
  const text = `lead_other{a="${'lead'.repeat(100_000)}"} 1\nlead{a="${'a'.repeat(5000)}!"} 1\nlead{a="aa"} 0\n`;
  expect(read('lead{a=~"(a+)+"}', text.match(/.{1,5000}/gs)).values).toEqual([0]);
});
