import { createServer } from 'node:http';
import { afterAll, describe, expect, test } from 'vitest';
import { electionSchema } from '../../src/election/config.ts';
import { DateHeaderClock } from '../../src/systems/http/member-clock.ts';
import { splitComparison } from '../../src/systems/metric/comparison.ts';
import { kindOf } from '../../src/systems/table.ts';
import { listen, stopAll } from '../rig/processes.ts';
import { recipe } from '../rig/recipes.ts';

afterAll(stopAll);

function serve(reply) {
  const isText = typeof reply === 'string';
  return listen(
    createServer((_, response) => {
      response.setHeader('content-type', isText ? 'text/plain' : 'application/json');
      response.end(isText ? reply : JSON.stringify(reply));
    }),
  );
}

/** What the election's first member is taken to claim. */
function claimOf(election) {
  const config = electionSchema.parse(election);
  const source = kindOf('election', config.kind).connect({ ...config, ...config.members[0] });
  return source.claim().finally(() => source.close());
}

const vrrp = (state) =>
  ['10.0.0.8', '10.0.0.9']
    .map((ip) => `keepalived_vrrp_state{iname="VI_1",intf="eth0",ip_address="${ip}",vrid="51"} ${state}\n`)
    .join('')
    .concat('keepalived_vrrp_state{iname="VI_2",intf="eth0",ip_address="10.0.1.8",vrid="52"} 2\n');
const controller = (active) =>
  `kafka_controller_kafkacontroller_activecontrollercount ${active}.0\nkafka_server_raftmetrics_current_epoch 7.0\n`;
const nameNode = (State) => ({ beans: [{ name: 'Hadoop:service=NameNode,name=NameNodeStatus', State }] });
const master = (master_node) => ({ master_node, metadata: { cluster_coordination: { term: 2 } } });

test.each([
  ['keepalived', vrrp(2), { leader: true }],
  ['keepalived', vrrp(1), { leader: false }],
  ['keepalived', vrrp(3), { leader: false }],
  ['kafka', controller(1), { leader: true, term: 7 }],
  ['kafka', controller(0), { leader: false }],
  ['hadoop', nameNode('active'), { leader: true }],
  ['hadoop', nameNode('standby'), { leader: false }],
  ['elasticsearch', master('Lgs-n5G_SRyseuKrhpna-g'), { leader: true, term: 2 }],
  ['elasticsearch', master('ua63HStaT9SExwqK85M3Cw'), { leader: false }],
  ['elasticsearch', master(undefined), { leader: false }],
  ['spring', { leaderElection: { leaderId: 'reports-0', isLeader: true } }, { leader: true }],
  ['spring', { leaderElection: { leaderId: 'reports-1', isLeader: false } }, { leader: false }],
  ['spring', { leaderElection: { leaderId: 'Unknown' } }, { leader: false }],
])('the recipe for %s reads its reply (%#)', async (name, reply, claim) => {
  const port = await serve(reply);
  expect(await claimOf(recipe(name, [port, 1, 2]))).toMatchObject(claim);
});

describe('a member', () => {
  const ask = async (settings, reply, member = {}) =>
    claimOf({
      name: 'e',
      ...settings,
      members: [{ name: 'a', url: `http://127.0.0.1:${await serve(reply)}/`, ...member }],
    });
  const http = (match, absent = undefined) => ({ kind: 'http', match, absent });
  const metric = (absent) => ({ kind: 'metric', metric: 'role{is="leader"}', term_metric: 'term', absent });
  const naming = http({ field: ['nodes', 0, 'master.name'], equals: '{member}' });

  test.each([
    [naming, { nodes: [{ 'master.name': 'a' }] }, {}, true],
    [naming, { nodes: [{ 'master.name': 'a' }] }, { holder: 'n$&1' }, false],
    [naming, { nodes: [{ 'master.name': 'n$&1' }] }, { holder: 'n$&1' }, true],
    [http({ field: [], equals: '{member}:4647' }), '"a:4647"', {}, true],
    [http({ field: 'roles', equals: 'leader' }), { roles: ['voter', 'leader'] }, {}, true],
    [http({ field: 'leader' }, 'follower'), { leader: null }, {}, false],
    [metric('follower'), 'role{is="voter"} 1\n', {}, false],
    [metric('follower'), 'role{is="leader"} 1\nterm 3\n', {}, true],
  ])('with %j and the reply %j and %j leads: %j', async (settings, reply, member, leader) => {
    expect(await ask(settings, reply, member)).toMatchObject({ leader });
  });

  test.each([
    [metric(undefined), 'role{is="voter"} 1\n', /no series of role/],
    [metric('follower'), { an: 'API' }, /no exposition/],
    [{ kind: 'metric', metric: 'role != 1' }, 'role NaN\n', /is NaN/],
    [http({ field: 'leader' }), {}, /absent: follower/],
    [http({ field: 'leader', equals: 'a' }), { leader: { name: 'a' } }, /is an object/],
    [{ kind: 'http', resigns_within: '1m' }, {}, /fenced: true/],
    [http(undefined, 'follower'), {}, /match.field/],
    [{ kind: 'metric', metric: 'role == two' }, '', /expected a series selector/],
  ])('with %j and the reply %j is unknown or refused', async (settings, reply, message) => {
    await expect(ask(settings, reply)).rejects.toThrow(message);
  });
});

test.each([
  ['==', [false, true, false]],
  ['!=', [true, false, true]],
  ['>', [false, false, true]],
  ['>=', [false, true, true]],
  ['<', [true, false, false]],
  ['<=', [true, true, false]],
])('a gauge is compared by %s', (operator, expected) => {
  const { selector, holds } = splitComparison(`role{note!="> 5"}${operator} 2.0`);
  expect([selector, [1, 2, 3].map(holds)]).toEqual(['role{note!="> 5"}', expected]);
});

test('a Date header that was kept through a pause gives no reading', () => {
  const clock = new DateHeaderClock();
  const headers = [
    [1000, 0],
    [1001, 1],
    [1001, 31],
    [1031, 31.2],
    [1032, 32],
  ];
  expect(headers.map(([wall, at]) => clock.read(wall, at)?.wall)).toEqual([undefined, 1001, undefined, 1031, 1032]);
});
