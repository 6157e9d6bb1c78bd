import { expect, test } from 'vitest';
import { assignSlot } from '../../src/election/trackers/slots.ts';

/** The starts of the pieces that stay exported. Each claim is a list of the moments at which its pieces began. */
function kept(...claims) {
  const slots = [];
  for (const starts of claims)
    for (const at of starts)
      assignSlot(slots, { serial: at, since: starts[0], start: { lo: at, hi: at }, end: { lo: at + 1, hi: at + 1 } });
  return slots.map(({ serial }) => serial).sort((a, b) => a - b);
}

test('the oldest of unsplit tenures goes first', () => {
  expect(kept([10], [20], [30], [40], [50], [60], [70])).toEqual([20, 30, 40, 50, 60, 70]);
});

test('a middle piece that may not have been scraped yet outranks an old tenure', () => {
  expect(kept([10], [20], [30], [40], [500, 502, 504])).toEqual([20, 30, 40, 500, 502, 504]);
});

test('a middle piece that has long been judged goes before any other tenure', () => {
  expect(kept([10], [20], [30], [40], [500, 502, 900])).toEqual([10, 20, 30, 40, 500, 900]);
});

test('a storm of splits leaves both ends of the last two claims', () => {
  const storm = Array.from({ length: 20 }, (_, index) => 500 + 2 * index);
  expect(kept([10], [480, 482, 484], storm)).toEqual([480, 484, 500, 534, 536, 538]);
});
