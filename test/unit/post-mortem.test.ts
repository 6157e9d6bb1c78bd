import { afterEach, expect, test } from 'vitest';
import { gather } from '../../src/report/gather.ts';
import { markdown } from '../../src/report/markdown.ts';
import { remediesFor } from '../../src/report/remedies.ts';
import { firedAlerts } from '../../src/report/sources/alerts.ts';
import { leaseIncident, scriptedHost } from '../rig/journals.ts';
import { stopAll } from '../rig/processes.ts';

afterEach(stopAll);

const written = async (hosts) =>
  markdown(await gather({ sources: hosts.map((host) => host.write()), access: {}, timeout: 1, progress() {} }));
const headings = (text) => text.match(/(?<=^## ).*/gm);

test('a report reads as a post-mortem, with exact times and each fact once', async () => {
  const text = await written(leaseIncident({ errorBound: 0.001 }, { errorBound: 0.001 }));
  expect(headings(text)).toEqual([
    'Impact',
    'Timeline',
    'Cause',
    'What could not be seen',
    'Remedy',
    'How the hosts were aligned',
  ]);
  expect(text).toMatch(/\| 2026-03-01 14:00:31\.0\d\d \| 14:00:31\.9\d\d \| billing \| a and b both led/);
  // The true overlap is from second 31 to 32.
  expect(text).toMatch(/done twice between 2026-03-01 14:00:30\.9\d\d and 2026-03-01 14:00:32\.0\d\d UTC/);
  expect(text.match(/Likely cause/g)).toHaveLength(1);
  expect(text).toContain('time the lease on a monotonic clock');
});

test('it says how much each side wrote', async () => {
  const host = scriptedHost('observer')
    .leads('db', 'a', 0, 32, { position: { from: 100, to: 100 } })
    .leads('db', 'b', 31, 80, { position: { from: 100, to: 5100 } });
  expect(await written([host])).toMatch(/## Impact\n[^#]*b has moved its write position by 5,000/);
});

test('it leaves out gaps of milliseconds at the ends, and the alignment of a single observer', async () => {
  const host = (name, delay) => scriptedHost(name, { errorBound: 0.001 }).start(delay).leads(name, 'a', 1, 9);
  expect(await written([host('one', 0), host('two', 0.02)])).not.toContain('begins later');
  expect(await written([host('one', -30), host('two', 0)])).toContain('begins later');
  expect(headings(await written([host('one', 0)]))).toEqual(['Timeline', 'What could not be seen']);
});

test.each([
  [{ type: 'step', size: -2 }, {}, /monotonic clock.*clock of node-a/],
  [{ type: 'step', size: 25 }, {}, /the store's clock alone/],
  [{ type: 'skew', size: 180 }, {}, /Bring the clocks of a and b together/],
  [{ type: 'freeze', size: 40 }, {}, /what stopped node-a.*check its lease again/],
  [{ type: 'silence', size: 40 }, {}, /why a gave no answer.*fencing token/],
  [{ type: 'silence', size: 40 }, { timeline: 1 }, /former primary come back read-only/],
  [undefined, {}, /No cause was seen.*Run an agent beside a and b/],
])('the remedy fits the cause %o', (cause, facts, words) => {
  const overlap = {
    certainty: 'proven',
    members: ['a', 'b'],
    parties: [{ member: 'a', host: 'node-a', ...facts }, { member: 'b' }],
    causes: cause ? [{ member: 'a', ...cause }] : [],
  };
  expect(remediesFor(overlap).join(' ')).toMatch(words);
});

test('an alert that fired twice is told twice, and only the one that still fires has no end', async () => {
  const values = [100, 115, 130, 145, 400, 415].map((time) => [time, '1']);
  const result = [{ metric: { alertname: 'NoLeader', election: 'billing', cluster: 'eu' }, values }];
  const fired = await firedAlerts(async () => ({ status: 'success', data: { result } }), ['NoLeader'], {
    from: 0,
    to: 420,
  });
  const alert = { name: 'NoLeader', about: 'billing (eu)', election: 'billing' };
  expect(fired).toEqual([
    { ...alert, from: 100, to: 145 },
    { ...alert, from: 400, to: 415, open: true },
  ]);
});
