import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { hashSync } from 'bcryptjs';
import { afterAll, describe, test } from 'vitest';
import { stringify } from 'yaml';
import { findDaemons } from '../../src/systems/prometheus/daemons.ts';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { configText, skewwatch, startDaemon } from '../rig/daemon.ts';
import { dnsmasq, startDns } from '../rig/dns.ts';
import { heardBothLead } from '../rig/hub.ts';
import { startMember } from '../rig/members.ts';
import { freePort, listen, scratchFile, stopAll, until } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

afterAll(stopAll);

const INCIDENT = 'skewwatch_overlap_age_seconds';
const agentConfig = (member, site = '') => ({
  host: `${site}db-${member.config.name}`,
  elections: [{ name: 'billing', kind: 'http', members: [member.config] }],
});

/** a leads and b follows, each with an agent of its own. */
async function startSite(site = '', options = {}) {
  const members = [await startMember('a', true), await startMember('b')];
  const agents = await Promise.all(members.map((member) => startDaemon(agentConfig(member, site), options)));
  return { members, agents, urls: agents.map(({ url }) => url) };
}

const judges = (hub, members, labels = {}) =>
  until(async () => (await hub.value('skewwatch_election_judged_members', labels)) === members);
const incidents = async (hub) => (await hub.metrics()).all(INCIDENT).map(({ labels }) => labels);

/** b takes over, and a goes on until the agents, and any observer, have heard the two lead for a second. */
async function overlap({ members: [a, b], agents }, observer = undefined) {
  b.reply = { leader: true };
  await heardBothLead(agents, 1);
  if (observer) await heardBothLead([observer], 1);
  a.reply = { leader: false };
  await until(async () => (await agents[0].value('skewwatch_is_leader')) === 0);
}

describe.concurrent('a hub', () => {
  test('proves an overlap between two agents, and its metrics, report and check say the same', async ({ expect }) => {
    const site = await startSite();
    const config = { host: 'hub', agents: { urls: site.urls } };
    const hubs = await Promise.all([startDaemon(config), startDaemon(config)]);
    for (const hub of hubs) await judges(hub, 2);
    const healthy = await skewwatch(['check', '--json', `--config.file=${scratchFile('hub.yml', configText(config))}`]);
    expect(JSON.parse(healthy.stdout)).toMatchObject({
      verdict: 'healthy',
      findings: [{ code: 'no_source' }],
      elections: [{ members: [{}, {}] }],
    });

    await overlap(site);
    for (const hub of hubs) await expect.poll(() => incidents(hub)).toMatchObject([{ stale_member: 'a' }]);
    const [[first], [second]] = await Promise.all(hubs.map(incidents));
    expect(second.overlap).toBe(first.overlap);
    const [hub] = hubs;
    // Each further exchange can tighten the bounds, so the words are compared once the hub can learn no more.
    await Promise.all(site.agents.map((agent) => agent.stop('SIGTERM')));
    await until(async () => (await hub.value('skewwatch_agents', { state: 'down' })) === 2);
    const check = await skewwatch(['check', hub.url, '--json']);
    expect([check.code, JSON.parse(check.stdout).findings[0]]).toMatchObject([1, { code: 'multiple_leaders' }]);
    const { headline } = JSON.parse((await skewwatch(['report', hub.url, '--format=json'])).stdout).findings[0];
    expect((await incidents(hub))[0].text).toContain(headline);
    expect(JSON.parse(check.stdout).findings[0].message).toContain(headline);

    await hub.stop('SIGTERM');
    expect((await skewwatch(['report', hub.storage])).stdout).toContain(headline);
  });

  test('proves an overlap that came while it was down, and an agent restarted', async ({ expect }) => {
    const site = await startSite();
    const config = { host: 'hub', agents: { urls: site.urls } };
    const before = await startDaemon(config);
    await judges(before, 2);
    await before.stop('SIGTERM');
    await overlap(site);
    const [{ port, storage }] = site.agents;
    await site.agents[0].stop('SIGTERM');
    await startDaemon(agentConfig(site.members[0]), { port, storage });
    const after = await startDaemon(config, { storage: before.storage });
    await expect.poll(() => after.value('skewwatch_overlap_seconds')).toBeGreaterThan(0.5);
  });

  test("reports the time that an agent's lost journal held, and goes on proving", async ({ expect }) => {
    const site = await startSite();
    const hub = await startDaemon({ host: 'hub', agents: { urls: site.urls } });
    await judges(hub, 2);
    const [, { port, storage }] = site.agents;
    await site.agents[1].stop('SIGTERM');
    await judges(hub, 1);
    rmSync(storage, { recursive: true });
    site.agents[1] = await startDaemon(agentConfig(site.members[1]), { port, storage });
    await judges(hub, 2);
    await overlap(site);
    await expect.poll(() => incidents(hub)).toHaveLength(1);
    expect((await skewwatch(['report', hub.url])).stdout).toContain('the journal of db-b no longer held this time');
  });

  test('is not held up by agents that are slow, broken, too old or listed twice, nor by itself', async ({ expect }) => {
    const site = await startSite();
    const serving = async (answer) => `http://127.0.0.1:${await listen(createServer(answer))}`;
    const sick = {
      timeout: await serving(() => {}),
      malformed: await serving((_, response) => response.end('{"daemon":"x","status":{"elections":[7]}}')),
      too_old: await serving((_, response) => response.writeHead(404).end()),
      refused: `http://127.0.0.1:${await freePort()}`,
    };
    const port = await freePort();
    const twice = `http://localhost:${site.agents[0].port}`;
    const urls = [...Object.values(sick), ...site.urls, twice, `http://127.0.0.1:${port}`];
    const hub = await startDaemon({ host: 'hub', agents: { urls } }, { port });
    await judges(hub, 2);
    await overlap(site);
    await expect.poll(() => incidents(hub)).toHaveLength(1);
    for (const [reason, target] of Object.entries(sick))
      await expect
        .poll(() => hub.value('skewwatch_probe_failures_total', { probe: 'agent', target, reason }))
        .toBeGreaterThan(0);
    const states = (await hub.metrics()).all('skewwatch_agents').map(({ labels, value }) => [labels.state, value]);
    expect(Object.fromEntries(states)).toEqual({ up: 2, down: 4, duplicate: 2 });
    const { stdout } = await skewwatch(['check', hub.url]);
    for (const url of Object.values(sick)) expect(stdout).toMatch(new RegExp(`UNKNOWN +agent ${RegExp.escape(url)} `));
  });

  test.for([undefined, { cluster: 'eu' }])(
    'can be each host of a shared list, with labels %j',
    async (labels, { expect }) => {
      const members = [await startMember('a', true), await startMember('b')];
      const ports = [await freePort(), await freePort()];
      const list = { urls: ports.map((port) => `http://127.0.0.1:${port}`), labels };
      const agents = await Promise.all(
        members.map((member, index) => startDaemon({ ...agentConfig(member), agents: list }, { port: ports[index] })),
      );
      for (const hub of agents) await judges(hub, 2, labels && { agent_cluster: 'eu' });
      await overlap({ members, agents });
      for (const hub of agents) await expect.poll(() => incidents(hub)).toHaveLength(1);
      expect((await incidents(agents[0]))[0].overlap).toBe((await incidents(agents[1]))[0].overlap);
    },
  );

  test('gives an overlap the id that an observer which it follows gave it', async ({ expect }) => {
    const site = await startSite();
    const elections = [{ name: 'billing', kind: 'http', members: site.members.map(({ config }) => config) }];
    const observer = await startDaemon({ host: 'observer', elections });
    const hub = await startDaemon({ host: 'hub', agents: { urls: [...site.urls, observer.url] } });
    await until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === 3);
    await overlap(site, observer);
    await expect
      .poll(() => incidents(hub))
      .toMatchObject([{ overlap: (await until(async () => (await incidents(observer))[0])).overlap }]);
  });

  test.for([
    [{}, /agents\.urls: expected at least one URL/],
    [{ url: ['http://a:1'] }, /agents\.url: unknown key; did you mean "urls"/],
    [[{ urls: ['a:19123'] }], /agents\[0\]\.urls\[0\]: expected the URL/],
    [{ urls: ['http://a:1'], labels: { 'a-b': 'x' } }, /expected a label name/],
    [{ prometheus: { url: 'http://p:9090' }, password: 'x' }, /selector: missing; with a login/],
    [{ discovery: { dns: { name: 'a.test' }, scheme: 'http', port: 1 }, password: 'x' }, /only over verified TLS/],
  ])('refuses agents: %j', async ([agents, message], { expect }) => {
    const { output } = await skewwatch([
      '--config.check',
      `--config.file=${scratchFile('hub.yml', stringify({ agents }))}`,
    ]);
    expect(output).toMatch(message);
  });
});

describeWith([prometheus, dnsmasq, openssl], "a hub's sources", () => {
  test.concurrent('Prometheus gives the agents and their clusters, whatever cluster the hub is in', async ({
    expect,
  }) => {
    const [eu, us] = await Promise.all([startSite('eu-'), startSite('us-')]);
    const port = await freePort();
    const labelled = (cluster, daemons) => daemons.map(({ address }) => ({ address, labels: { cluster } }));
    const targets = [
      ...labelled('eu', eu.agents),
      ...labelled('us', us.agents),
      ...labelled('ops', [{ address: `127.0.0.1:${port}` }]),
    ];
    const server = await startPrometheus({ targets });
    await until(async () => (await server.query('skewwatch_daemon_info')).length === 4);
    const hub = await startDaemon({ host: 'hub', agents: { prometheus: { url: server.url } } }, { port });
    for (const cluster of ['eu', 'us']) await judges(hub, 2, { agent_cluster: cluster });
    await overlap(us);
    await expect
      .poll(() => server.firing('MultipleLeaders'))
      .toMatchObject([{ labels: { cluster: 'us', election: 'billing' } }]);
    expect(await incidents(hub)).toMatchObject([{ agent_cluster: 'us' }]);
  });

  test.concurrent('an agent stays listed while it is a target, however long it has been down', async ({ expect }) => {
    const agent = await startDaemon({ host: 'db-a' });
    const server = await startPrometheus({ targets: [agent] });
    const ask = async (path) => (await fetch(`${server.url}/${path}`)).json();
    const find = (before) => findDaemons(ask, { within: 5, scheme: 'http', groupBy: [], before });
    const found = [await until(async () => (await find())[0])];
    await agent.stop();
    await until(async () => (await find()).length === 0);
    expect(await find(found)).toMatchObject([{ url: agent.url, retired: false }]);
    const withoutTargets = (path) => (path.includes('targets') ? Promise.reject(new Error('busy')) : ask(path));
    expect(await findDaemons(withoutTargets, { within: 5, scheme: 'http', groupBy: [], before: found })).toEqual(found);
    await server.stopScraping();
    await expect.poll(() => find(found)).toEqual([]);
  });

  test.concurrent('DNS and file_sd give agents that want TLS and a login', async ({ expect }) => {
    const ca = certificateAuthority();
    const web = { tls_server_config: ca.issue(), basic_auth_users: { hub: hashSync('secret', 4) } };
    const { agents } = await startSite('', { args: [`--web.config.file=${scratchFile('web.yml', stringify(web))}`] });
    const dns = await startDns(['host-record=agents.test,127.0.0.1']);
    const targets_file = scratchFile('agents.json', JSON.stringify([{ targets: [agents[1].address] }]));
    const access = { username: 'hub', password: 'secret', tls: { ca_file: ca.ca_file } };
    const hub = await startDaemon({
      agents: [
        {
          ...access,
          discovery: { dns: { name: 'agents.test', servers: [dns.address] }, scheme: 'https', port: agents[0].port },
        },
        { ...access, discovery: { file_sd: { targets_file }, scheme: 'https' } },
      ],
    });
    await judges(hub, 2);
    expect(await (await fetch(`${hub.url}/api/v1/status`)).text()).not.toContain('secret');
  });

  test.concurrent('an address from Prometheus is sent no login in the clear', async ({ expect }) => {
    const logins = [];
    const target = createServer(({ url, headers }, response) => {
      if (url !== '/metrics') logins.push(headers.authorization);
      response.setHeader('content-type', 'text/plain').end('skewwatch_daemon_info{host="x"} 1\n');
    });
    const server = await startPrometheus({ targets: [{ address: `127.0.0.1:${await listen(target)}` }] });
    await startDaemon({
      agents: { prometheus: { url: server.url, selector: 'job="skewwatch"' }, bearer_token: 'secret' },
    });
    await until(() => logins.length > 0);
    expect(logins[0]).toBeUndefined();
  });
});
