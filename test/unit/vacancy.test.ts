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
  const down = (hours) => [[12 * HOUR, (12 + hours) * HOUR]];

  test.each([
    ['its member gave way', [[0, 2 * HOUR]], {}],
    ['its member fell silent as the leader', [[0, Infinity]], { silent: { a: [[600, Infinity]] } }],
    ['its host was rebooted', [], { reboots: down(0.1) }],
    ['it was down for long enough to miss a tenure', [], { restarts: down(1) }],
  ])('within a day after %s', async (_, tenures, faults) => expect(await needed(tenures, faults)).toEqual([2]));

  test.each([
    ['has only followed', [], {}],
    ['has only followed, through a restart of the agent', [], { restarts: down(0.1) }],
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
