import { expect, test } from 'vitest';
import { ttlSchema } from '../../src/ttl/config.ts';

const store = (kind, changes) => ({
  name: 's',
  kind,
  members: [{ name: 'a', url: `${kind}://a.example.net` }],
  ...changes,
});

test.each([
  ['mongodb', { canary: {}, contract: { max_late: '0s' } }, 'contract.max_late', 'cannot meet this contract'],
  ['memcached', { contract: { max_early: '0s' } }, 'contract.max_early', 'cannot meet this contract'],
  ['postgres', { now: 'current_timestamp(0)', contract: { max_early: '0s' } }, 'contract.max_early', 'at least 1 s'],
  ['postgres', { now: 'now()::timestamptz(0)', contract: { max_late: '0s' } }, 'contract.max_late', 'at least 1 s'],
  ['redis', { contract: { max_late: 1 } }, 'contract.max_late', 'bare number'],
  ['redis', { canary: { ttl: '10ms' } }, 'canary.ttl', 'at least 500 ms'],
  ['redis', { canary: { ttl: '1h', interval: '1s' } }, 'canary.interval', 'divided by 20'],
  ['redis', { canary: { prefix: '{app}:' } }, 'canary.prefix', 'Cluster slot'],
  ['redis', { members: [] }, 'members', 'at least one member'],
])('%s with %j is refused at %s', (kind, changes, path, words) => {
  const issues = ttlSchema.safeParse(store(kind, changes)).error?.issues;
  expect(issues?.map((issue) => [issue.path.join('.'), issue.message])).toEqual([
    [path, expect.stringContaining(words)],
  ]);
});

test('canaries are off unless asked for', () => {
  expect(ttlSchema.parse(store('redis')).canary).toBeUndefined();
  expect(ttlSchema.parse(store('redis', { canary: {} })).canary).toEqual({ ttl: 30, prefix: 'skewwatch:canary:' });
});
