import { afterAll, expect, test } from 'vitest';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { startHub } from '../rig/hub.ts';
import { startMember } from '../rig/members.ts';
import { stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const VACATED = 'skewwatch_election_vacated_members';

const watch = (members, keys = {}) =>
  startDaemon({
    elections: [{ name: 'e', kind: 'http', interval: '50ms', members: members.map(({ config }) => config), ...keys }],
  });

test('a hub calls the lead vacated after a member was retired, unless that member took it out of view', async () => {
  const members = await Promise.all(['a', 'b', 'c', 'd'].map((name) => startMember(name, name === 'd')));
  const [a, , c] = members;
  const agents = await Promise.all([members.slice(0, 2), [c], members.slice(3)].map((some) => watch(some)));
  const hub = await startHub(agents, { interval: '100ms' });
  const judged = (count) => hub.until(async () => (await hub.value('skewwatch_election_judged_members')) === count);
  const keep = (count) =>
    hub.reload({ host: 'hub', agents: { urls: agents.slice(0, count).map(({ url }) => url), interval: '100ms' } });
  await judged(4);

  keep(2);
  await judged(3);
  expect(await hub.value(VACATED)).toBeUndefined();

  a.reply.leader = c.reply.leader = true;
  await hub.until(() => hub.value('skewwatch_election_claimants'));
  c.reply.leader = false;
  await hub.until(async () => !(await hub.value('skewwatch_election_claimants')));
  keep(1);
  await judged(2);
  expect(await hub.value(VACATED)).toBeUndefined();

  a.reply.leader = false;
  await hub.until(async () => (await hub.value(VACATED)) === 2);
});

test.each([
  ['its term while it is fenced', { term: 7 }, {}, '7'],
  ['no term if it tells none', {}, {}, undefined],
  ['no term once it has outlasted its time to resign', { term: 7 }, { resigns_within: '100ms' }, undefined],
])('a leader in a fenced election reaches the backstop with %s', async (_, reply, keys, term) => {
  const member = await startMember('a', true);
  Object.assign(member.reply, reply);
  const agent = await watch([member], { fenced: true, ...keys });
  await agent.until(async () => (await agent.value('skewwatch_member_leading_seconds')) > 0.1);
  const series = (await agent.metrics()).all('skewwatch_member_leading_seconds');
  expect(series.map(({ labels }) => labels.fenced_term)).toEqual([term]);
});

test('a hub that lists itself under a cluster has its own member there, and nowhere else', async () => {
  const [a, b] = [await startMember('a', true), await startMember('b')];
  const [hub, other] = await Promise.all([watch([a]), watch([b])]);
  hub.reload({
    elections: [{ name: 'e', kind: 'http', interval: '50ms', members: [a.config] }],
    agents: { urls: [hub.url, other.url], labels: { cluster: 'eu' } },
  });
  await hub.until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === 2);
  // An agent can answer its hub before its member has answered it.
  await expect
    .poll(async () => (await hub.metrics()).all('skewwatch_election_judged_members'))
    .toMatchObject([{ labels: { agent_cluster: 'eu' }, value: 2 }]);
  expect(await skewwatch(['check', hub.url])).toMatchObject({ code: 0 });
});
