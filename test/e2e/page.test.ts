import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { chromium, startBrowser } from '../rig/browser.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { leaseIncident, scriptedHost } from '../rig/journals.ts';
import { startMember } from '../rig/members.ts';
import { scratchFolder } from '../rig/processes.ts';
import { election, playOverlap } from '../rig/review.ts';
import { describeWith } from '../rig/suite.ts';

const MEASURED = { errorBound: 0.001 };

async function reportFile(hosts) {
  const file = join(scratchFolder(), 'report.html');
  await skewwatch(['report', ...hosts.map((host) => host.write()), '--output', file]);
  return pathToFileURL(file).href;
}

const texts = (page, selector) => page.locator(selector).allTextContents();
/** The chart is drawn afresh on each change, so it is measured in one step. */
const boxOf = (page, selector) =>
  page.evaluate((found) => document.querySelector(`.chart ${found}`)?.getBoundingClientRect().toJSON(), selector);

describeWith([chromium], 'the timeline in Chromium', () => {
  let browser;
  let incident;
  beforeAll(async () => {
    browser = await startBrowser();
    const hosts = leaseIncident(MEASURED, MEASURED);
    hosts[1].add(24, {
      type: 'blind',
      probe: 'claim',
      target: 'billing/b',
      reason: 'timeout',
      since: hosts[1].up(20),
      ended: true,
    });
    incident = await reportFile(hosts);
  });

  test("the daemon's page follows an incident as it happens, and says when the daemon is gone", async () => {
    const [a, b] = [await startMember('a'), await startMember('b')];
    const daemon = await startDaemon({ host: 'observer', elections: [election('billing', a, b)] });
    const { page, errors, requests } = await browser.open(daemon.url);
    expect(await texts(page, '.summary h3')).toEqual(['No two leaders were seen in billing.']);
    await playOverlap(a, b, 10);
    await expect
      .poll(() => texts(page, '.critical h3'))
      .toEqual([expect.stringMatching(/^In billing, a and b both led for at least .* and at most/)]);
    await expect.poll(() => texts(page, '.chip.leads')).toEqual([expect.stringMatching(/^b has led for .*, term 2$/)]);
    await expect.poll(() => page.locator('.chart .overlap').count()).toBe(2);
    expect([errors, requests.filter((url) => !url.startsWith(daemon.url))]).toEqual([[], []]);
    await daemon.stop();
    await expect
      .poll(() => page.getByRole('alert').allTextContents())
      .toEqual([expect.stringContaining('The daemon does not answer')]);
    await page.close();
  });

  test('an old incident stands below the present, and older events load on request', async () => {
    const past = scriptedHost('observer').leads('billing', 'a', 0, 32).leads('billing', 'b', 31, 80);
    for (let second = 100; second < 10_100; second++) past.add(second, { type: 'stall', size: 0.3 });
    const daemon = await startDaemon({ host: 'observer' }, { storage: past.write() });
    const { page } = await browser.open(daemon.url);
    expect(await texts(page, '.critical h3')).toEqual([]);
    await page.getByRole('button', { name: 'Load older events' }).click();
    await expect.poll(() => texts(page, '[aria-label="More findings"] .critical h3')).toHaveLength(1);
    expect(await texts(page, '.summary .critical')).toEqual([]);
    await page.close();
  });

  test('a report file asks for nothing, and draws each thing in its place', async () => {
    const { page, errors, requests } = await browser.open(incident);
    expect([errors, requests]).toEqual([[], [incident]]);
    const [step, blind, overlap, tenure] = await Promise.all(
      ['rect.mark.clock', '.blind', '.overlap', '.tenure'].map((selector) => boxOf(page, selector)),
    );
    const second = overlap.width / 0.98;
    expect((overlap.x - step.x) / second).toBeCloseTo(15, 0);
    expect(blind.width / second).toBeCloseTo(4, 0);
    expect(overlap.right).toBeCloseTo(tenure.right, 0);
    expect(await texts(page, '.chart .label')).toEqual(
      expect.arrayContaining(['clock −2 s', 'two leaders: 977 ms to 1.03 s']),
    );
  });

  test('it can be worked by keyboard alone', async () => {
    const { page } = await browser.open(incident);
    while (!(await page.evaluate(() => document.activeElement.matches('.chart')))) await page.keyboard.press('Tab');
    const overlap = () => boxOf(page, '.overlap');
    const { width } = await overlap();
    await page.keyboard.press('+');
    await expect.poll(async () => (await overlap()).width / width).toBeCloseTo(2, 1);
    const { x } = await overlap();
    await page.keyboard.press('ArrowRight');
    await expect.poll(async () => (await overlap()).x).toBeLessThan(x - 100);
    await page.keyboard.press('0');
    await page.keyboard.press('n');
    expect(await texts(page, '.readout')).toEqual([expect.stringContaining('clock stepped back 2 s')]);
    await page.keyboard.press('n');
    expect(await texts(page, '.readout')).toEqual([expect.stringContaining('a and b both led for at least 977 ms')]);
    await expect.poll(async () => (await overlap())?.width).toBeGreaterThan(200);
  });

  test('it is dragged and zoomed with a mouse', async () => {
    const { page } = await browser.open(incident);
    const before = await boxOf(page, '.overlap');
    await page.mouse.move(before.x, before.y);
    await page.mouse.down();
    await page.mouse.move(before.x - 200, before.y, { steps: 4 });
    await page.mouse.up();
    await expect.poll(async () => (await boxOf(page, '.overlap')).x).toBeCloseTo(before.x - 200, -1);
    await page.mouse.dblclick(before.x - 200, before.y);
    await expect.poll(async () => (await boxOf(page, '.overlap')).width / before.width).toBeCloseTo(3, 1);
  });

  test.each(['light', 'dark'])('all its text has a contrast of 4.5 in %s, and it fits a phone', async (colorScheme) => {
    const { page } = await browser.open(incident, { colorScheme, viewport: { width: 390, height: 800 } });
    const { card, inks, overflow } = await page.evaluate(() => ({
      card: getComputedStyle(document.querySelector('section')).backgroundColor,
      inks: [
        ...[...document.querySelectorAll('h3, .level, td, th, button, .muted')].map(
          (element) => getComputedStyle(element).color,
        ),
        ...[...document.querySelectorAll('text:not(.on-fill)')].map((element) => getComputedStyle(element).fill),
      ],
      overflow: document.documentElement.scrollWidth - innerWidth,
    }));
    const luminance = (colour) =>
      colour
        .match(/\d+/g)
        .reduce(
          (sum, value, index) => sum + [0.2126, 0.7152, 0.0722][index] * ((value / 255 + 0.055) / 1.055) ** 2.4,
          0.05,
        );
    expect(luminance(card) > 0.5).toBe(colorScheme === 'light');
    for (const ink of new Set(inks))
      expect(Math.exp(Math.abs(Math.log(luminance(ink) / luminance(card)))), ink).toBeGreaterThan(4.5);
    expect(overflow).toBe(0);
  });

  test('names stay text', async () => {
    const name = '</script><!--<img src=x onerror=alert(1)>"\'&amp;';
    const { page, errors } = await browser.open(
      await reportFile([scriptedHost(name).step(1, -2).leads(name, name, 0, 32).leads(name, 'b', 31, 80)]),
    );
    expect((await texts(page, 'h3'))[0]).toContain(`In ${name}, ${name} and b both led`);
    expect([errors, await page.locator('img').count()]).toEqual([[], 0]);
  });

  test('in a crowd the split brain comes first, and no filter hides its second leader', async () => {
    const host = scriptedHost('observer').leads('zz', 'stale', 0, 32).leads('zz', 'other', 31.97, 3000);
    for (let index = 0; index < 500; index++) host.leads(`e${index}`, 'a', 0, 3000);
    const { page } = await browser.open(await reportFile([host]));
    await page.getByRole('button', { name: 'All', exact: true }).click();
    await expect.poll(async () => (await boxOf(page, '.overlap')).width).toBe(4);
    expect((await texts(page, '.chart .group'))[0]).toMatch(/^zz/);
    await page.getByRole('searchbox').fill('stale');
    await expect.poll(() => page.locator('.chart .tenure').count()).toBe(2);
  });
});
