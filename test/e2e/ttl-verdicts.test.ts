import { beforeAll, expect, test } from 'vitest';
import { chromium, startBrowser, texts } from '../rig/browser.ts';
import { skewwatch } from '../rig/daemon.ts';
import { libfaketime } from '../rig/faketime.ts';
import { membersOf, redis, startReplicated } from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';
import { watchStore } from '../rig/ttl.ts';

const watch = (servers, canary) => watchStore({ name: 'tokens', kind: 'redis', members: membersOf(servers), canary });

describeWith([redis, libfaketime, chromium], 'what check, the report and the page say of a TTL store', () => {
  let browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });

  /** The report covers only the time from now on, so the fault began before its window. */
  async function verdictsOf({ url }) {
    const report = await skewwatch(['report', url, '--format=json', `--since=${new Date().toISOString()}`]);
    const { page } = await browser.open(url);
    await expect.poll(() => texts(page, '.summary h3')).not.toEqual([]);
    return {
      check: await skewwatch(['check', url]),
      findings: JSON.parse(report.stdout).findings.filter(({ subject }) => subject === 'ttl tokens'),
      summary: await page.locator('.summary').textContent(),
      greens: await texts(page, '.summary .ok'),
    };
  }

  test('a replica that has been 40 s out all along is critical in each', async () => {
    const [eu, us] = await startReplicated([0, -40]);
    const daemon = await watch({ eu, us });
    await daemon.expectSkew('us', { predicted: 40 });
    const { check, findings, summary, greens } = await verdictsOf(daemon);
    expect([check.code, findings.map(({ level }) => level), greens]).toEqual([1, ['critical'], []]);
    for (const text of [check.output, findings[0].details[0], summary]) expect(text).toContain('40 s late');
    await daemon.stop();
  });

  test('a store with every member down is green in none', async () => {
    const [eu, us] = await startReplicated([0, 0]);
    const daemon = await watch({ eu, us });
    await daemon.expectSkew('us', { predicted: 0 });
    await Promise.all([eu.stop(), us.stop()]);
    for (const member of ['eu', 'us']) await daemon.expectFailure(member, 'ttl_role', 'refused');
    const { check, findings, greens } = await verdictsOf(daemon);
    expect([check.code, findings.map(({ level }) => level), greens]).toEqual([2, ['warning'], []]);
    await daemon.stop();
  });

  test("a replica 25 s ahead is sized by its clock, and not by a canary's lifetime", async () => {
    const [eu, ap] = await startReplicated([0, 25]);
    const daemon = await watch({ eu, ap }, { ttl: '5s' });
    await daemon.expectViolation('ap', 'early');
    await daemon.until(async () => (await daemon.metric('last_violation_skew_seconds', 'ap')) < -24);
    const { check, findings, summary } = await verdictsOf(daemon);
    for (const text of [check.output, findings[0].details[0], summary]) expect(text).toContain('25 s early');
    await daemon.stop();
  });
});
