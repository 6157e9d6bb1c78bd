import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSelector, selectValue, selectValues } from '../../src/systems/metric/selector.ts';

const EXPOSITION = Buffer.from(
  [
    '# HELP leads Whether it leads. leads 1',
    '# TYPE leads gauge',
    'misleads 5',
    'leads_total 6',
    'leads{name="a",note="x} \\"y\\" \\\\"} 1',
    'leads{name="bé",} 0 1700000000000',
    'leads { name = "c" } 1.0e0\r',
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
])('%s picks %j, wherever the chunks are cut', async (source, values) => {
  const cuts = fc.array(fc.nat(EXPOSITION.length), { maxLength: 8 });
  const property = fc.property(cuts, (at) => {
    const bounds = [0, ...at.sort((a, b) => a - b), EXPOSITION.length];
    const chunks = bounds.slice(1).map((end, i) => EXPOSITION.subarray(bounds[i], end));
    expect(selectValues(chunks, parseSelector(source))).toEqual(values);
  });
  await fc.assert(property, { seed: 1 });
});

test('series that disagree, or none, are no answer', () => {
  expect(() => selectValue([EXPOSITION], parseSelector('leads'))).toThrow(/disagree/);
  expect(() => selectValue([EXPOSITION], parseSelector('leads{name="z"}'))).toThrow(/no series/);
});
