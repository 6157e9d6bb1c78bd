import { writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { startMember } from '../rig/members.ts';
import { scratchFile } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const thresholds = {
  no_leader_for: 4,
  leader_unreachable_for: 4,
  underwatched_for: 8,
  daemon_down_for: 8,
  probe_failing_for: 8,
  lasting_split: 6,
};
const CLUSTER = { cluster: 'eu' };

const configOf = (host, members, keys = {}) => ({
  host,
  elections: [{ name: 'e', kind: 'http', members: members.map(({ config }) => config), ...keys }],
});
const following = (agents) => ({ agents: { urls: agents.map(({ url }) => url), labels: CLUSTER, interval: '500ms' } });

/** A Prometheus whose targets the test can change. */
async function scrape(daemons) {
  const listing = (some) => JSON.stringify([{ targets: some.map(({ address }) => address), labels: CLUSTER }]);
  const file = scratchFile('targets.json', listing(daemons));
  const job = { job_name: 'skewwatch', file_sd_configs: [{ files: [file], refresh_interval: '1s' }] };
  const server = await startPrometheus({ targets: daemons, thresholds, config: { scrape_configs: [job] } });
  return {
    ...server,
    async keep(some) {
      writeFileSync(file, listing(some));
      const wanted = String(some.map(({ address }) => address).sort());
      const scraped = async () => String((await server.query('up')).map(({ labels }) => labels.instance).sort());
      await server.until(async () => (await scraped()) === wanted, 60_000);
    },
  };
}

async function expectQuietThenNoLeader(expect, server, leader, judge) {
  await server.settle(6);
  expect(await server.everFired()).toEqual([]);
  expect(await skewwatch(['check', judge.url])).toMatchObject({ code: 0 });
  leader.reply = { leader: false };
  await server.until(async () => (await server.firing('NoLeader')).length > 0, 60_000);
  await server.settle(2);
  expect(await server.firing('NoLeader')).toMatchObject([{ labels: { ...CLUSTER, severity: 'critical' } }]);
  expect((await skewwatch(['check', judge.url])).stdout).toContain('no member leads');
}

describeWith([prometheus], 'a fleet that changes', () => {
  test.concurrent('three hosts that are each agent and hub, of which one is retired', async ({ expect }) => {
    const members = await Promise.all(['a', 'b', 'c'].map((name) => startMember(name, name === 'a')));
    const configs = members.map((member) => configOf(`host-${member.config.name}`, [member]));
    const daemons = await Promise.all(configs.map((config) => startDaemon(config)));
    const join = (some) => {
      for (const [i, daemon] of some.entries()) daemon.reload({ ...configs[i], ...following(some) });
    };
    join(daemons);
    const server = await scrape(daemons);
    await server.settle(2);
    join(daemons.slice(0, 2));
    await server.keep(daemons.slice(0, 2));
    await expectQuietThenNoLeader(expect, server, members[0], daemons[0]);
  });

  test.concurrent('an observer that moves to a new address, with one member fewer', async ({ expect }) => {
    const members = await Promise.all(['a', 'b', 'c'].map((name) => startMember(name, name === 'a')));
    const before = await startDaemon(configOf('observer', members));
    const after = await startDaemon(configOf('observer', members.slice(0, 2)));
    const server = await scrape([before]);
    await server.settle(2);
    await server.keep([after]);
    await expectQuietThenNoLeader(expect, server, members[0], after);
  });

  test.concurrent('with no hub, fenced leaders page once they share a term', async ({ expect }) => {
    const members = await Promise.all(['a', 'b'].map((name) => startMember(name, true)));
    for (const [i, { reply }] of members.entries()) Object.assign(reply, { term: 7 + i });
    const agents = await Promise.all(
      members.map((member) => startDaemon(configOf(member.config.name, [member], { fenced: true }))),
    );
    const server = await scrape(agents);
    await server.until(async () => (await server.query('skewwatch_member_leading_seconds > 6')).length === 2, 60_000);
    await server.settle(2);
    expect(await server.firing('MultipleLeaders')).toEqual([]);
    Object.assign(members[0].reply, { term: 8 });
    await server.until(async () => (await server.firing('MultipleLeaders')).length === 1, 60_000);
  });
});
