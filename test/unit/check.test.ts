import { expect, test } from 'vitest';
import { renderText } from '../../src/cli/check/render.ts';
import { CHECK_LEVELS } from '../../src/cli/check/verdict.ts';
import { diagnose } from '../../src/daemon/diagnose.ts';

const GOOD_CLOCK = {
  offset: 0.001,
  errorBound: 0.002,
  sources: [{ source: 'chrony', timeDaemon: true, offset: 0.001, errorBound: 0.002 }],
};
const statusWith = ({ elections = [], ...parts }) => ({
  host: 'h',
  uptime: 100,
  wall: 1e9,
  clock: GOOD_CLOCK,
  elections,
  ttl: [],
  probes: [],
  judgements: elections.map(({ name, overlaps }) => ({ election: name, overlaps })),
  ...parts,
});
const found = (parts) => diagnose(statusWith(parts)).map(({ level, code }) => `${CHECK_LEVELS[level]} ${code}`);

const leader = (name, more = {}) => ({ name, claim: { leader: true }, stale: false, ...more });
const follower = (name, claim = {}) => ({ name, claim: { leader: false, ...claim }, stale: false });
const overlap = (more = {}) => ({
  members: ['a', 'b'],
  certainty: 'proven',
  since: 98,
  until: 99,
  ongoing: true,
  live: more.ongoing ?? true,
  length: { lo: 1, hi: 2 },
  ...more,
});
const election = (members, more = {}) => ({
  name: 'e',
  kind: 'http',
  expectedMembers: 2,
  members,
  overlaps: [],
  tenures: [],
  ...more,
});
const naming = (...holders) => ({ store: { holders } });

test.each([
  ['one leader, which the store names', [leader('a'), follower('b')], naming('a'), []],
  ['two addresses of the leader', [leader('a'), leader('a2', { aliasOf: 'a' }), follower('b')], naming('a2'), []],
  [
    'one overlap in two parts',
    [leader('a'), leader('b')],
    { overlaps: [overlap({ ongoing: false }), overlap()] },
    ['fault multiple_leaders'],
  ],
  [
    'an overlap that has ended',
    [follower('a'), leader('b')],
    { overlaps: [overlap({ ongoing: false })] },
    ['fault multiple_leaders'],
  ],
  ['two claims and no proof', [leader('a'), leader('b')], {}, ['unknown unproven_overlap']],
  [
    'a writable follower',
    [leader('a'), follower('b', { writable: true })],
    {},
    ['fault writes_without_lead', 'unknown unproven_overlap'],
  ],
  [
    'a fenced leader that lingers',
    [leader('a'), leader('b')],
    { overlaps: [overlap({ fenced: true })] },
    ['fault superseded_leader'],
  ],
  [
    'a fenced leader that has gone',
    [follower('a'), leader('b')],
    { overlaps: [overlap({ fenced: true, ongoing: false })] },
    [],
  ],
  ['a stale leader', [leader('a', { stale: true }), follower('b')], naming('b'), ['fault stale_leader']],
  ['a leader that the store has yet to name', [leader('a'), follower('b')], naming(), ['unknown unconfirmed_leader']],
  ['two holders', [leader('a'), follower('b')], naming('a', 'b'), ['fault store_conflict']],
  [
    'a primary with no lock',
    [follower('a', { writable: true }), follower('b')],
    naming(),
    ['fault writes_without_lead'],
  ],
  ['all saying no', [follower('a'), follower('b')], {}, ['fault no_leader']],
  ['a free lock that is normally free', [follower('a'), follower('b')], { normallyFree: true }, []],
  ['a holder that is no member', [follower('a'), follower('b')], naming('c'), ['unknown unwatched_holder']],
  ["an agent's one follower", [follower('a')], {}, ['unknown underwatched']],
  ['a store alone', [], { expectedMembers: 0, ...naming('c') }, []],
  ['a store alone that names nobody', [], { expectedMembers: 0, ...naming() }, ['fault no_leader']],
])('an election with %s', (_, members, more, expected) => {
  expect(found({ elections: [election(members, more)] })).toEqual(expected);
});

test('an unseen member is not taken for a follower', () => {
  const probes = [{ probe: 'claim', target: 'e/b', success: false, failure: { reason: 'refused', since: 1 } }];
  expect(found({ elections: [election([follower('a'), { name: 'b' }])], probes })).toEqual(['unknown refused']);
});

test.each([
  [{ offset: -0.7, errorBound: 0.1 }, ['fault offset']],
  [{ offset: -0.7, errorBound: 0.3 }, ['unknown wide_bound']],
  [{ offset: undefined, sources: [{ source: 'x', excluded: 'no_majority' }] }, ['unknown no_offset']],
  [{ sources: [{ source: 'x', excluded: 'falseticker' }] }, ['note falseticker']],
  [{ synchronised: false }, ['fault unsynchronised']],
  [{ synchronised: false, sources: [{ source: 'x' }] }, ['note unsynchronised']],
])('a clock with %j', (clock, expected) => {
  expect(found({ clock: { ...GOOD_CLOCK, ...clock } })).toEqual(expected);
});

test.each([
  [{ predicts: false }, {}, ['note needs_canary']],
  [{ members: [] }, {}, ['unknown no_members']],
  [{}, {}, ['unknown no_prediction']],
  [{}, { predicted: { lo: 0, hi: 2 } }, ['unknown near_limit']],
  [{}, { predicted: { lo: 39, hi: 41 }, verdict: 'violated', direction: 'late' }, ['fault expires_late']],
])('a TTL store with %j and a member with %j', (store, member, expected) => {
  expect(found({ ttl: [{ name: 't', members: [{ name: 'a', verdict: 'unknown', ...member }], ...store }] })).toEqual(
    expected,
  );
});

test("control characters in a holder's name do not reach the terminal", () => {
  const status = statusWith({ elections: [election([follower('a'), follower('b')], naming('c\u001b[2J\nHealthy.'))] });
  const text = renderText({ status, findings: diagnose(status) });
  expect(text).toContain('the store names c\uFFFD[2J\uFFFDHealthy.');
  expect(text).not.toContain('\u001b');
});
