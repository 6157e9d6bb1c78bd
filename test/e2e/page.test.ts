import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { boxOf, chromium, PHONE, startBrowser, texts } from '../rig/browser.ts';
import { skewwatch } from '../rig/daemon.ts';
import { leaseIncident, scriptedHost } from '../rig/journals.ts';
import { scratchFolder } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const MEASURED = { errorBound: 0.001 };

async function reportFile(hosts) {
  const file = join(scratchFolder(), 'report.html');
  await skewwatch(['report', ...hosts.map((host) => host.write()), '--output', file]);
  return pathToFileURL(file).href;
}

describeWith([chromium], 'a report file in Chromium', () => {
  let browser;
  let incident;
  afterEach(() => browser.closePages());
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

  test('in an election of 200, the filter gives a member its lane, and all lanes can be shown', async () => {
    const host = scriptedHost('observer');
    for (let index = 0; index < 200; index++) host.leads('big', `m${index}`, index * 10, index * 10 + 9);
    const { page } = await browser.open(await reportFile([host]));
    const lanes = async () => (await texts(page, '.chart .lane > title')).map((title) => title.split(' ')[0]);
    expect(await lanes()).not.toContain('m177');
    await page.getByRole('searchbox').fill('m177');
    expect(await lanes()).toContain('m177');
    const more = page.getByRole('button', { name: 'Show more lanes' });
    while (await more.isVisible()) await more.click();
    expect(await lanes()).toHaveLength(201);
  });

  test('the address keeps the window, the filter and the finding', async () => {
    const { page } = await browser.open(incident);
    await page.getByRole('button', { name: 'Show on the timeline' }).last().click();
    await page.getByRole('button', { name: 'Zoom in' }).click();
    await page.getByRole('searchbox').fill('node-a');
    await expect.poll(() => page.url()).toMatch(/#finding=clock_jump.*&from=2026-03-01T14:00.*&to=.*&filter=node-a$/);
    const view = async (of) => [await texts(of, '.window, .selected h3'), await of.getByRole('searchbox').inputValue()];
    const { page: colleague } = await browser.open(page.url());
    expect(await view(colleague)).toEqual(await view(page));
    expect(await texts(colleague, '.selected h3')).toEqual([expect.stringContaining('clock stepped back 2 s')]);
  });

  test.each(['from=9&to=1', 'from=x&to=1e99', 'last=-1h', 'overlap=%3Cimg%3E', '%'])(
    'the address #%s shows the usual view',
    async (hash) => {
      const { page, errors } = await browser.open(`${incident}#${hash}`);
      expect([errors, await page.locator('.chart .overlap').count()]).toEqual([[], 2]);
    },
  );

  test('on a phone, times and pod names are whole, and a tap near the red band tells of it', async () => {
    const [a, b] = ['billing-api-7c9d8f6b54-x2k4p', 'billing-api-7c9d8f6b54-m9q7z'];
    const host = scriptedHost('node').leads('billing', a, 0, 32).leads('billing', b, 31.9, 80);
    const { page } = await browser.open(await reportFile([host]), PHONE);
    const drawn = await page.locator('.chart .lane').evaluateAll((lanes) => lanes.map((lane) => lane.firstChild.data));
    expect(drawn).toEqual(expect.arrayContaining([a, b]));
    const cut = await page
      .locator('section:not(.screen-only) td')
      .evaluateAll((cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth).length);
    expect(cut).toBe(0);
    await page.locator('.chart').scrollIntoViewIfNeeded();
    const band = await boxOf(page, '.band');
    await page.touchscreen.tap(band.right + 10, band.y + band.height / 2);
    expect(await texts(page, '.readout')).toEqual([expect.stringContaining(`${a} and ${b} both led for at least`)]);
    await page.getByRole('button', { name: 'Open its finding' }).tap();
    expect(await texts(page, '.selected h3')).toEqual([expect.stringContaining('both led')]);
  });

  test('printed from a wide window, the whole chart fits the paper, with no controls', async () => {
    const { page } = await browser.open(incident, { viewport: { width: 1440, height: 900 } });
    await page.evaluate(() =>
      addEventListener('beforeprint', () => {
        window.printedWidth = document.querySelector('.chart svg').viewBox.baseVal.width;
      }),
    );
    await page.pdf({ format: 'A4' });
    expect(await page.evaluate(() => window.printedWidth)).toBeLessThan(794);
    await page.emulateMedia({ media: 'print' });
    await page.setViewportSize({ width: 600, height: 900 });
    expect((await boxOf(page, 'svg')).right).toBeLessThanOrEqual(600);
    expect(await page.locator('button:visible, input:visible').count()).toBe(0);
  });

  test('a copy that the browser has saved shows each thing once', async () => {
    const { page } = await browser.open(incident);
    const copy = join(scratchFolder(), 'copy.html');
    writeFileSync(copy, await page.content());
    expect(readFileSync(copy, 'utf8')).toContain('<h1>');
    const { page: saved, errors } = await browser.open(pathToFileURL(copy).href);
    expect([errors, await texts(saved, 'h1, h2')]).toEqual([[], await texts(page, 'h1, h2')]);
  });
});
