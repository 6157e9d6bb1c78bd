import { expect, test } from 'vitest';
import { anchorSlot, hashTagFor, parseShard } from '../../src/systems/redis/cluster.js';

const primary = (slots) => parseShard(`p 10.0.0.1:6379@16379 myself,master - 0 0 1 connected ${slots}\n`);

test.each([
  ['0-5460', 0],
  ['5461-10922', 8192],
  ['10923-16383', 12288],
  ['7 9-11', 10],
  ['8192-8200 [8192->-other]', 8200],
  ['100 [0-<-other]', 100],
  ['', undefined],
])('a shard with the slots "%s" is named for %s', (slots, anchor) => {
  expect(anchorSlot(primary(slots))).toBe(anchor);
});

test("a replica is in its primary's shard", () => {
  const shard = parseShard(
    'x :1@2 master - 0 0 1 connected 0-99\np :1@2 master - 0 0 2 connected 100-200\nr :1@2 myself,slave p 0 0 2 connected\n',
  );
  expect([shard.primaryId, anchorSlot(shard)]).toEqual(['p', 128]);
});

test('a hash tag is found for a shard of one slot, and none for a shard of none', () => {
  // CLUSTER KEYSLOT 1 answers 9842.
  expect(hashTagFor(primary('9842'))).toBe('{1}');
  expect(hashTagFor(primary(''))).toBeUndefined();
});
