import { beforeAll, expect, test } from 'vitest';
import { startChronyd } from '../rig/chrony.ts';
import { startDaemon } from '../rig/daemon.ts';
import { startHub } from '../rig/hub.ts';
import { startMember } from '../rig/members.ts';
import { prometheus } from '../rig/prometheus.ts';
import { promtool } from '../rig/promtool.ts';
import { expectEveryFault, injectFaults, monitor, siteNeeds, startSite } from '../rig/site.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([prometheus, ...siteNeeds], 'from the servers to the webhook', () => {
  let faulty;
  let healthy;
  beforeAll(async () => {
    [faulty, healthy] = await Promise.all([startSite(), startSite()]);
  });

  test('an agent serves all four families, in a form that promtool accepts', async () => {
    const metrics = await healthy.agent.metrics();
    expect(Math.abs(metrics.value('skewwatch_ntp_offset_seconds'))).toBeLessThan(0.1);
    expect(metrics.all('skewwatch_clock_steps_total').map((sample) => sample.value)).toEqual([0, 0]);
    expect(metrics.value('skewwatch_is_leader')).toBe(1);
    expect(metrics.all('skewwatch_ttl_predicted_skew_seconds').length).toBeGreaterThanOrEqual(2);
    for (const { text } of [metrics, await healthy.hub.metrics()])
      expect(await promtool(['check', 'metrics'], text)).toEqual({ code: 0, output: '' });
  });

  test('a host with a time server and one member has at most 65 series', async () => {
    const [{ ntp }, member] = await Promise.all([startChronyd(), startMember('a', true)]);
    const elections = [{ name: 'e', kind: 'http', members: [member.config] }];
    const agent = await startDaemon({ clock: { ntp_servers: [ntp] }, elections });
    await startHub([agent]);
    await agent.until(async () => (await agent.value('skewwatch_clock_offset_seconds')) !== undefined);
    await agent.until(() => agent.value('skewwatch_member_leading_seconds'));
    const series = (await agent.metrics()).text.match(/^\w.*/gm);
    expect(series.length, series.join('\n')).toBeLessThanOrEqual(65);
  });

  test('every fault arrives, and the healthy twin sends nothing', { timeout: 240_000 }, async () => {
    const chains = await Promise.all([monitor(faulty, prometheus), monitor(healthy, prometheus)]);
    await injectFaults(faulty, healthy);
    await expectEveryFault(...chains);
  });
});
