import { uptime } from 'node:os';
import { expect } from 'vitest';
import { alertmanager, startAlertmanager } from './alertmanager.ts';
import { chrony, startChronyd } from './chrony.ts';
import { startDaemon } from './daemon.ts';
import { fakeClock, libfaketime } from './faketime.ts';
import { startHub } from './hub.ts';
import { startMember } from './members.ts';
import { rulesWith, shippedRules, startPrometheus } from './prometheus.ts';
import { startProxy } from './proxy.ts';
import { redis, startRedis } from './redis.ts';
import { startVictoriaMetrics } from './victoria-metrics.ts';

export const siteNeeds = [alertmanager, chrony, redis, libfaketime];

const ALERTS = ['ClockOffsetHigh', 'ClockStep', 'MultipleLeaders', 'TTLExpiresEarly', 'TTLExpiresLate'];

/** Two hosts with an agent and a member each, and a hub. The first agent also watches a time server and three Redis. */
export async function startSite() {
  const clocks = { agent: fakeClock(), primary: fakeClock(), fast: fakeClock(0.025), slow: fakeClock(-0.025) };
  const chronyd = await startChronyd({ clock: fakeClock() });
  const primary = await startRedis({ clock: clocks.primary });
  const link = await startProxy(primary.port);
  const stores = {
    primary,
    fast: await startRedis({ clock: clocks.fast, replicaOf: primary }),
    slow: await startRedis({ clock: clocks.slow, replicaOf: link }),
  };
  const members = [await startMember('a', true), await startMember('b')];
  const elections = ({ config }) => [
    { name: 'billing', kind: 'http', labels: { team: 'payments' }, members: [config] },
  ];
  const tokens = {
    name: 'tokens',
    kind: 'redis',
    labels: { squad: 'identity' },
    severity: { TTLExpiresLate: 'warning' },
    contract: { max_early: '0s', max_late: '1s' },
    canary: { ttl: '5s' },
    members: Object.entries(stores).map(([name, { url }]) => ({ name, url })),
  };
  const [agent, other] = await Promise.all([
    startDaemon(
      { host: 'db-1', clock: { ntp_servers: [chronyd.ntp] }, elections: elections(members[0]), ttl: [tokens] },
      { env: clocks.agent.env },
    ),
    startDaemon({ host: 'db-2', elections: elections(members[1]) }),
  ]);
  const hub = await startHub([agent, other]);
  await agent.until(async () => (await agent.metrics()).all('skewwatch_ttl_observed_skew_seconds').length === 3);
  return { clocks, link, members, agent, hub, targets: [agent, other, hub] };
}

/** The chain from a site to a webhook. `ruler` is a build of Prometheus, or 'vmalert'. */
export async function monitor({ targets }, ruler) {
  const router = await startAlertmanager();
  // The shipped rules pass over a step in the first minutes after boot, and a CI machine can be that new.
  const rules = uptime() > 300 ? shippedRules : rulesWith({ clock_boot_grace: 0 });
  const server =
    ruler === 'vmalert'
      ? await startVictoriaMetrics({ targets, interval: '2s', rules, alertmanager: router })
      : await startPrometheus({
          targets,
          interval: '2s',
          rules: [rules],
          config: router.prometheusConfig,
          build: ruler,
        });
  return { server, received: router.received };
}

/** A clock step, a split brain and two wrong replicas at one site, and a clean handover at its twin. */
export async function injectFaults({ clocks, link, members, agent, hub }, healthy) {
  clocks.agent.set(-2);
  clocks.fast.set(3);
  clocks.slow.set(-4);
  await agent.until(() => agent.value('skewwatch_clock_steps_total', { direction: 'backward' }));
  members[1].reply = { leader: true };
  await hub.until(async () => (await hub.value('skewwatch_overlap_seconds')) > 0.5);
  members[0].reply = { leader: false };
  // While its link holds, the primary's delete hides a slow replica's clock.
  await agent.until(async () => (await agent.value('skewwatch_ttl_observed_skew_seconds', { member: 'fast' })) < -2);
  link.cut();

  healthy.members[0].reply = { leader: false };
  healthy.members[1].reply = { leader: true };
}

export async function expectEveryFault(faulty, healthy) {
  const named = (name) => faulty.received.filter((alert) => alert.labels.alertname === name);
  await expect.poll(() => ALERTS.filter((name) => named(name).length === 0), { timeout: 200_000 }).toEqual([]);
  expect(named('MultipleLeaders')).toMatchObject([
    {
      receiver: 'pager',
      labels: { election: 'billing', team: 'payments' },
      annotations: {
        members: 'a, b',
        description: expect.stringMatching(/^In billing, a and b .* Likely cause: a's clock stepped back 2 s/),
      },
    },
  ]);
  expect(named('TTLExpiresEarly')[0]).toMatchObject({ receiver: 'pager', labels: { squad: 'identity' } });
  expect(named('TTLExpiresLate')[0]).toMatchObject({ receiver: 'tickets', labels: { squad: 'identity' } });
  expect(healthy.received).toEqual([]);
  expect(await healthy.server.query('count_over_time(ALERTS{alertstate="firing"}[1h])')).toEqual([]);
  for (const { server } of [faulty, healthy]) {
    const rules = (await server.api('rules')).groups.flatMap((group) => group.rules);
    expect(rules.filter((rule) => rule.lastError)).toEqual([]);
  }
}
