import { describe, expect, test } from 'vitest';
import { play } from '../rig/world.ts';

const HOUR = 3600;
const named = (daemon, metric) => daemon.samples().filter(({ name }) => name === `skewwatch_${metric}`);

describe('an agent lets NoLeader fire', () => {
  const needed = async (tenures, faults = {}) => {
    const agents = { a: { interval: 120, stopsCleanly: true, ...faults } };
    const { a } = await play({ truth: { a: tenures }, agents, hubs: {} }, 24 * HOUR + 1);
    return named(a, 'followers_needed').map(({ value }) => value);
  };
  const down = (hours) => [[10 * HOUR, (10 + hours) * HOUR]];

  test.each([
    ['its member gave way', [[0, 2 * HOUR]], {}],
    ['its member fell silent as the leader', [[0, Infinity]], { silent: { a: [[600, Infinity]] } }],
    ['its host crashed while its member led', [[3 * HOUR, 10.05 * HOUR]], { reboots: down(0.1), stopsCleanly: false }],
    ['its member gave way, and its host was rebooted', [[0, 2 * HOUR]], { reboots: down(0.1) }],
    ['it was down for half a day', [], { restarts: down(13) }],
    ['its host came back with its clock days ahead', [], { reboots: down(0.1), steps: [[10.05 * HOUR, 99 * HOUR]] }],
    ['its host came back with its clock days behind', [], { reboots: down(0.1), steps: [[10.05 * HOUR, -99 * HOUR]] }],
  ])('within a day after %s', async (_, tenures, faults) => expect(await needed(tenures, faults)).toEqual([2]));

  test.each([
    ['has only followed', [], {}],
    ['has only followed, through a restart of the agent', [], { restarts: down(1) }],
    ['has only followed, through a reboot', [], { reboots: down(0.1) }],
    ['has only followed, through a crash of its host', [], { reboots: down(0.1), stopsCleanly: false }],
    ['gave way before that, and its host has crashed since', [[0, 600]], { reboots: down(0.1), stopsCleanly: false }],
    ['gave way before that', [[0, 600]], {}],
    ['leads', [[0, Infinity]], {}],
  ])('not if for a day its member %s', async (_, tenures, faults) => expect(await needed(tenures, faults)).toEqual([]));
});

describe('a hub cannot rule out as the leader', () => {
  const possible = (hub) => named(hub, 'may_lead').map(({ labels }) => labels.member);
  const agents = { a: { partitions: [[20, Infinity]] }, b: {}, c: {} };
  const afterRetiringA = async (truth) => {
    const { hub } = await play({ truth: { b: [], c: [], ...truth }, agents }, 60);
    hub.followers.shift().retire(hub.clock.now());
    return possible(hub);
  };

  test('one that claims, and one whose agent it does not hear', async () => {
    const { hub } = await play({ truth: { a: [], b: [[0, Infinity]], c: [] }, agents }, 60);
    expect(possible(hub)).toEqual(['a', 'b']);
  });

  test('one that led when its agent went, until another has led', async () => {
    expect(await afterRetiringA({ a: [[0, Infinity]] })).toEqual(['a']);
    expect(await afterRetiringA({ a: [[0, 25]], b: [[30, 40]] })).toEqual([]);
    expect(await afterRetiringA({ a: [[0, 10]] })).toEqual([]);
  });

  test('one that led when its agent was last heard, before the hub restarted', async () => {
    const hubs = { hub: { restarts: [[30, 40]] } };
    const { hub } = await play({ truth: { a: [[0, Infinity]], b: [], c: [] }, agents, hubs }, 60);
    expect(possible(hub)).toEqual(['a']);
  });
});
