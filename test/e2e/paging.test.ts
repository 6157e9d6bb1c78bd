import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { test } from 'vitest';
import { alertmanager, startAlertmanager } from '../rig/alertmanager.ts';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { startHub } from '../rig/hub.ts';
import { startMember } from '../rig/members.ts';
import { listen, scratchFolder, until } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const watch = (host, members, more = {}, options = {}) =>
  startDaemon(
    { host, elections: [{ name: 'e', kind: 'http', members: members.map((m) => m.config), ...more }] },
    options,
  );

/** a leads, and each member has an agent of its own. */
async function startPair(more = {}) {
  const members = [await startMember('a', true), await startMember('b')];
  return { members, agents: await Promise.all(members.map((m) => watch(`host-${m.config.name}`, [m], more))) };
}

/** Waits until each member has been asked a few more times. */
async function polled(members, times = 4) {
  const enough = members.map(({ requests }) => requests + times);
  await until(() => members.every(({ requests }, i) => requests >= enough[i]));
}

/** b claims beside a until every judge has proven one more overlap. */
async function overlap([, b], judges) {
  const proven = (judge) => judge.value('skewwatch_overlaps_total', { certainty: 'proven' });
  const before = await Promise.all(judges.map(proven));
  b.reply = { leader: true };
  for (const [i, judge] of judges.entries()) await judge.until(async () => (await proven(judge)) > before[i]);
  b.reply = { leader: false };
}

/** The daemon as a scraper on a host with a wrong clock would stamp it. */
async function stampedWrongly(daemon, seconds) {
  const proxy = createServer(async (_, response) => {
    // The daemon may be stopped in mid-scrape.
    const { text } = await daemon.metrics().catch(() => ({ text: undefined }));
    if (text === undefined) return response.destroy();
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    response.end(text.replace(/^\w.*$/gm, `$& ${Date.now() + seconds * 1000}`));
  });
  return { address: `127.0.0.1:${await listen(proxy)}` };
}

async function startPager(targets, options = {}) {
  const router = await startAlertmanager();
  const start = () => startPrometheus({ targets, interval: '2s', config: router.prometheusConfig, ...options });
  const pages = () => router.received.filter(({ receiver }) => receiver === 'pager');
  return { server: await start(), start, pages };
}

describeWith([prometheus, alertmanager, chrony, libfaketime], 'paging', () => {
  test.concurrent('with no hub a lasting split pages, and with one it pages only once', async ({ expect }) => {
    const [a, b] = [await startMember('a', true), await startMember('b', true)];
    // An agent that sees a's claim at two addresses must not pass for a hub that sees both leaders.
    const again = { config: { name: 'a-again', url: a.config.url.replace('127.0.0.1', 'localhost') } };
    const agents = await Promise.all([watch('host-a', [a, again]), watch('host-b', [b])]);
    const hub = await startHub(agents);
    const [alone, withHub] = await Promise.all([startPager(agents), startPager([...agents, hub])]);
    await until(() => alone.pages().length > 0, 200_000);
    await withHub.server.settle(2);
    expect(alone.pages()).toMatchObject([{ labels: { overlap: 'lasting' } }]);
    expect(await withHub.server.firing('MultipleLeaders')).toMatchObject([{ annotations: { members: 'a, b' } }]);
    expect(Number((await alone.server.firing('MultipleLeaders'))[0].value)).toBe(2);
  });

  test.concurrent('one overlap is one page with two hubs, and one after a quiet minute is another', async ({
    expect,
  }) => {
    const { members, agents } = await startPair();
    const hubs = [await startHub(agents), await startHub(agents.toReversed(), { interval: '3s' })];
    const { server, pages } = await startPager([...agents, ...hubs]);
    await overlap(members, hubs);
    // By now Alertmanager has looked at the group a second time.
    await hubs[0].until(async () => (await hubs[0].value('skewwatch_overlap_age_seconds')) > 65);
    expect(pages()).toMatchObject([{ status: 'firing', labels: { alertname: 'MultipleLeaders' } }]);

    await overlap(members, hubs);
    await until(() => pages().length > 1);
    await server.settle(2);
    expect(new Set(pages().map(({ labels }) => labels.overlap)).size).toBe(2);
    expect(pages()).toHaveLength(2);
  });

  test.concurrent('a hub that follows an observer adds no page, whatever its own cluster label', async ({ expect }) => {
    const members = [await startMember('a', true), await startMember('b')];
    const observer = await watch('observer', members, { labels: { team: 'db' } });
    const hub = await startHub([observer], { labels: { cluster: 'eu' } });
    const { server, pages } = await startPager([
      { ...observer, labels: { cluster: 'eu' } },
      { ...hub, labels: { cluster: 'mgmt' } },
    ]);
    await overlap(members, [observer, hub]);
    await until(() => pages().length > 0);
    await server.settle(3);
    expect(pages()).toMatchObject([{ labels: { cluster: 'eu', election: 'e', team: 'db' } }]);
  });

  test.concurrent('two observers under a hub page once, also when one is restarted', async ({ expect }) => {
    const members = [await startMember('a', true), await startMember('b')];
    const observers = await Promise.all(['one', 'two'].map((host) => watch(host, members)));
    const hub = await startHub(observers);
    const { server, pages } = await startPager([...observers, hub]);
    await server.until(async () => (await server.query('skewwatch_relays')).length === 2);
    await overlap(members, [...observers, hub]);
    await until(() => pages().length > 0);

    const judgeOf = async (daemon) => (await daemon.metrics()).all('skewwatch_overlap_age_seconds')[0]?.labels.judge;
    const [, { port, storage }] = observers;
    const judge = await judgeOf(observers[1]);
    await observers[1].stop('SIGTERM');
    const restarted = await watch('two', members, {}, { port, storage });
    expect(await until(() => judgeOf(restarted))).toBe(judge);
    await server.settle(3);
    expect(pages()).toHaveLength(1);
  });

  test.concurrent('an overlap while Prometheus was down pages once it is back, and says when', async ({ expect }) => {
    const { members, agents } = await startPair();
    const hub = await startHub(agents);
    const { server, start, pages } = await startPager([...agents, hub], { storage: scratchFolder() });
    await server.stop('SIGTERM');
    await overlap(members, [hub]);
    await hub.until(() => hub.value('skewwatch_overlap_max_seconds'));
    await start();
    await until(() => pages().length > 0);
    expect(pages()[0].annotations.description).toMatch(/It is over: both were last seen leading at .*\d\d:\d\d:\d\d/);
  });

  test.concurrent('clean handovers are silent under scrapers with different wrong clocks', async ({ expect }) => {
    const { members, agents } = await startPair();
    const hub = await startHub(agents);
    const targets = await Promise.all([...agents, hub].map((daemon, i) => stampedWrongly(daemon, [-2, -9, -5][i])));
    const { server } = await startPager(targets);
    for (let handover = 0; handover < 4; handover++) {
      await polled(members, 12);
      members[handover % 2].reply = { leader: false };
      members[1 - (handover % 2)].reply = { leader: true };
    }
    await polled(members, 12);
    await server.until(async () => (await server.query('sum(skewwatch_tenures_total)'))[0].value >= 4);
    await server.settle(2);
    expect(await hub.value('skewwatch_election_judged_members')).toBe(2);
    expect((await server.everFired()).filter((name) => /Leaders?$/.test(name))).toEqual([]);
  });

  test.concurrent("a silent member's alert names its election and team, and NoLeader takes its severity", async ({
    expect,
  }) => {
    const { members, agents } = await startPair({ labels: { team: 'db' }, severity: { NoLeader: 'warning' } });
    members[0].reply = { leader: false };
    const blind = await watch('blind', [{ config: { name: 'c', url: members[0].config.url } }], {
      name: 'other',
      labels: { team: 'web' },
      match: { field: 'missing', equals: true },
    });
    const server = await startPrometheus({
      targets: [...agents, blind],
      thresholds: { no_leader_for: 2, probe_failing_for: 2 },
    });
    const labelsOf = async (name) => (await until(async () => (await server.firing(name))[0])).labels;
    expect(await labelsOf('NoLeader')).toMatchObject({ election: 'e', team: 'db', severity: 'warning' });
    expect(await labelsOf('SkewwatchBlind')).toMatchObject({ election: 'other', team: 'web', severity: 'warning' });
  });

  test.concurrent('with no hub, agents whose clocks are 5 s apart raise LeaseMarginLow', async ({ expect }) => {
    const { ntp } = await startChronyd();
    const agents = await Promise.all(
      [0, -5].map(async (offset) => {
        const host = `host${offset}`;
        // A Date header would carry the test's own time, and not that of the member's host.
        const member = createServer((_, response) =>
          Object.assign(response, { sendDate: false }).end('{"leader":false}'),
        );
        const config = { name: host, url: `http://127.0.0.1:${await listen(member)}/` };
        const elections = [{ name: 'e', kind: 'http', lease_margin: '6s', members: [config] }];
        return startDaemon({ host, clock: { ntp_servers: [ntp] }, elections }, { env: fakeClock(offset).env });
      }),
    );
    const server = await startPrometheus({ targets: agents, interval: '2s' });
    const alert = await until(async () => (await server.firing('LeaseMarginLow'))[0]);
    expect(Number(alert.value)).toBeGreaterThan(4.5);
    expect(Number(alert.value)).toBeLessThanOrEqual(5);
  });

  test.concurrent('the rules of release 0.1 do not go quiet unnoticed against these daemons', async ({ expect }) => {
    const { agents } = await startPair();
    const server = await startPrometheus({ targets: agents, rules: [resolve('test/samples/rules-0.1/*.yml')] });
    await server.until(async () => (await server.query('skewwatch_is_leader')).length === 2);
    await server.settle(2);
    // It is pending for five minutes, and nothing that a daemon exports can end that.
    const { alerts } = await server.api('alerts');
    expect(alerts.map(({ labels }) => labels.alertname)).toContain('SkewwatchAbsent');
  });
});
