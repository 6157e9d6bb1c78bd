import { expect, test } from 'vitest';
import { Samples } from '../../src/core/metric.ts';
import { TenureHistory } from '../../src/election/history.ts';
import { leaderMetrics } from '../../src/election/metrics.ts';
import { exportElection } from '../../src/election/samples.ts';
import { Election } from '../../src/election/trackers/election.ts';
import { LockHealth } from '../../src/election/trackers/lock-health.ts';
import { holderIn } from '../../src/systems/lock-value.ts';

const held = (leaseLeft, more = {}) => ({ holders: ['a'], leaseLeft, ...more });
const free = (more = {}) => ({ holders: [], ...more });
const timed = (value, at) => ({ sent: at, received: at + 0.001, value });

/** The faults after these reads, a second apart. */
function faultsAfter(reads, { normallyFree = false, later = 0 } = {}) {
  const health = new LockHealth();
  for (const [at, value] of reads.entries()) health.observe(timed(value, at));
  return health.faults(reads.length + later, { longestHold: 86_400, normallyFree });
}

test.each([
  ['renewals with a fifth left', [held(10), held(2), held(10)], undefined],
  ['a renewal with a twentieth left', [held(10), held(0.5), held(10), held(9)], { renewedWith: 0.5 }],
  ['a takeover at the end of a lease', [held(0.5), held(10, { holders: ['b'] })], undefined],
  ['a new taking by the same host', [held(0.5, { stamp: '1', age: 59 }), held(60, { stamp: '2', age: 0 })], undefined],
  ['a new term of the same holder', [held(0.5, { term: 1 }), held(10, { term: 2 })], undefined],
  ['a row written at UTC+9', [held(32_460, { age: -32_400 })], { timeError: 32_400 }],
  ['a row rounded up to the second', [held(60, { age: -0.5 })], undefined],
  [
    'a row written at UTC-5',
    [free({ stamp: '1', age: 9e4 }), free({ stamp: '2', age: 18_000 })],
    { timeError: -18_000 },
  ],
  ['an old row that nobody takes', [free({ stamp: '1', age: 9e5 }), free({ stamp: '1', age: 9e5 })], undefined],
  ['a lease of a year', [held(3e7)], { overlong: { reason: 'lease', size: 3e7 } }],
  ['a leader of many months', [held(10, { age: 3e7 })], undefined],
  ['a name with no row', [free({ missing: 'never_taken' })], { missing: 'never_taken' }],
])('%s', (_, reads, expected) => expect(faultsAfter(reads)).toEqual(expected));

test("a job's lock is judged by how long it has been held, and by whether it ever was", () => {
  const job = { normallyFree: true };
  const absent = free({ missing: 'maybe_free' });
  expect(faultsAfter([held(10, { age: 9e4 })], job)).toEqual({ overlong: { reason: 'held', size: 9e4 } });
  expect(faultsAfter([absent], job)).toEqual({ missing: 'maybe_free' });
  expect(faultsAfter([held(10), absent], job)).toBeUndefined();
});

test('a fault of one moment ends after 15 minutes', () => {
  expect(faultsAfter([held(0.5, { age: -60 }), held(10)], { later: 900 })).toBeUndefined();
});

test.each([
  ['web-1', 'web-1'],
  ['billing-7d9f8c6b5-x2x9z', 'billing-7d9f8c6b5-x2x9z'],
  ['averyverylonghostname01', 'averyverylonghostname01'],
  ['web-1:8efdd107-5659-3e9a-98dc-3d7fee6f53ee', 'web-1'],
  ['8efdd107-5659-3e9a-98dc-3d7fee6f53ee:42', '(unnamed)'],
  ['8efdd10756593e9a98dc3d7fee6f53ee', '(unnamed)'],
  ['q1Zk+3vT0bXr/9LmA4sWdg==', '(unnamed)'],
  ['two\nlines', '(unnamed)'],
  ['', '(unnamed)'],
])('the value %j names %s', (value, name) => expect(holderIn(value).holders).toEqual([name]));

test.each([
  ['held', held(10), undefined],
  ['out of reach', undefined, undefined],
  ['free', free(), 2],
])('a lock that is watched with no member is leaderless only when free: %s', (_, holding, expected) => {
  const clock = { now: () => 1, wall: () => 1 };
  const election = new Election('e', { interval: 1, timeout: 2, store: { interval: 1, lag: 0 } }, clock, () => {});
  if (holding) election.noteStore(timed(holding, 0.5));
  const samples = new Samples();
  exportElection(samples, election, { interval: 1, timeout: 2, expected_members: 0 }, clock);
  expect(samples.families.get(leaderMetrics.leaderless)?.[0].value).toBe(expected);
});

test('the tenures of a lock that was deleted are forgotten after a day', () => {
  const history = new TenureHistory({ history: [], earlierBoots: [] });
  for (const hi of [100, 200])
    history.leave(`until ${hi}`, { tenures: [{ tenure: { member: 'a', serial: 1, end: { hi } } }] }, hi);
  history.forgetOld(86_400 + 150);
  expect(['until 100', 'until 200'].map((name) => history.take(name, 200).tenures.length)).toEqual([0, 1]);
});

test('a value that may be a token makes no member stale, until one has named a member', () => {
  let now = 0;
  const rules = {
    interval: 1,
    timeout: 2,
    claimLag: 0,
    shortestTenure: 3,
    expectedMembers: 2,
    store: { interval: 1, lag: 0 },
  };
  const election = new Election('e', rules, { now: () => now, wall: () => now }, () => {});
  election.join({ name: 'a', aliases: [] });
  const member = election.members.get('a');
  const isStaleUnder = (value) => {
    for (let round = 0; round < 3; round++) {
      const answer = timed({ leader: true }, ++now);
      election.noteAnswer(member, answer);
      election.track(member, answer);
      election.noteStore(timed(holderIn(value), now + 0.5));
    }
    return member.stale;
  };
  expect(['x7', 'a', 'b'].map(isStaleUnder)).toEqual([false, false, true]);
});
