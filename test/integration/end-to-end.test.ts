import { uptime } from 'node:os';
import { beforeAll, expect, test } from 'vitest';
import { alertmanager, startAlertmanager } from '../rig/alertmanager.ts';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { startMember } from '../rig/members.ts';
import { prometheus, shippedRules, startPrometheus } from '../rig/prometheus.ts';
import { promtool } from '../rig/promtool.ts';
import { startProxy } from '../rig/proxy.ts';
import { redis, startRedis } from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';

const ALERTS = ['ClockOffsetHigh', 'ClockStep', 'MultipleLeaders', 'TTLExpiresEarly', 'TTLExpiresLate'];

/** The whole chain, from the watched servers to a webhook. */
async function startSite() {
  const clocks = { daemon: fakeClock(), primary: fakeClock(), fast: fakeClock(0.025), slow: fakeClock(-0.025) };
  const chronyd = await startChronyd({ clock: fakeClock() });
  const primary = await startRedis({ clock: clocks.primary });
  const link = await startProxy(primary.port);
  const stores = {
    primary,
    fast: await startRedis({ clock: clocks.fast, replicaOf: primary }),
    slow: await startRedis({ clock: clocks.slow, replicaOf: link }),
  };
  const members = [await startMember('a', true), await startMember('b')];
  const daemon = await startDaemon(
    {
      host: 'db-1',
      clock: { ntp_servers: [chronyd.ntp] },
      elections: [{ name: 'billing', kind: 'http', members: members.map((member) => member.config) }],
      ttl: [
        {
          name: 'tokens',
          kind: 'redis',
          contract: { max_early: '0s', max_late: '1s' },
          canary: { ttl: '5s' },
          members: Object.entries(stores).map(([name, { url }]) => ({ name, url })),
        },
      ],
    },
    { env: clocks.daemon.env },
  );
  const router = await startAlertmanager();
  // The shipped rules pass over a step in the first minutes after boot, and a CI machine can be that new.
  const rules = uptime() > 300 ? { rules: [shippedRules] } : { thresholds: { clock_boot_grace: 0 } };
  const server = await startPrometheus({
    targets: [daemon],
    interval: '2s',
    config: router.prometheusConfig,
    ...rules,
  });
  await daemon.until(async () => (await daemon.metrics()).all('skewwatch_ttl_observed_skew_seconds').length === 3);
  await server.settle(1);
  return { clocks, link, members, daemon, server, received: router.received };
}

describeWith([prometheus, alertmanager, chrony, redis, libfaketime], 'from the servers to the webhook', () => {
  let faulty;
  let healthy;
  beforeAll(async () => {
    [faulty, healthy] = await Promise.all([startSite(), startSite()]);
  });

  test('the daemon serves all four families, in a form that promtool accepts', async () => {
    const metrics = await healthy.daemon.metrics();
    expect(Math.abs(metrics.value('skewwatch_ntp_offset_seconds'))).toBeLessThan(0.1);
    expect(metrics.all('skewwatch_clock_steps_total').map((sample) => sample.value)).toEqual([0, 0]);
    expect(metrics.all('skewwatch_is_leader').map((sample) => sample.value)).toEqual([1, 0]);
    expect(metrics.all('skewwatch_ttl_predicted_skew_seconds').length).toBeGreaterThanOrEqual(2);
    expect(await promtool(['check', 'metrics'], metrics.text)).toEqual({ code: 0, output: '' });
  });

  test('every fault arrives, and the healthy twin sends nothing', { timeout: 240_000 }, async () => {
    const { clocks, link, members, daemon, received } = faulty;
    clocks.daemon.set(-2);
    clocks.fast.set(3);
    clocks.slow.set(-4);
    await daemon.until(() => daemon.value('skewwatch_clock_steps_total', { direction: 'backward' }));
    members[1].reply = { leader: true };
    await daemon.until(async () => (await daemon.value('skewwatch_overlap_seconds')) > 0.5);
    members[0].reply = { leader: false };
    // While its link holds, the primary's delete hides a slow replica's clock.
    await daemon.until(
      async () => (await daemon.value('skewwatch_ttl_observed_skew_seconds', { member: 'fast' })) < -2,
    );
    link.cut();

    healthy.members[0].reply = { leader: false };
    healthy.members[1].reply = { leader: true };

    const arrived = () => new Set(received.map((alert) => alert.labels.alertname));
    await expect.poll(() => ALERTS.filter((name) => !arrived().has(name)), { timeout: 200_000 }).toEqual([]);
    const page = received.find((alert) => alert.labels.alertname === 'MultipleLeaders');
    expect(page.receiver).toBe('pager');
    expect(page.annotations.description).toMatch(
      /The stale one is a\..* Likely cause: a clock step of -2(\.\d+)?s on its host db-1/,
    );
    expect(healthy.received).toEqual([]);
    expect(await healthy.server.everFired()).toEqual([]);
  });
});
