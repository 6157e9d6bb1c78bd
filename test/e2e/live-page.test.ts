import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { startLargeHub } from '../../bench/large-hub.ts';
import { boxOf, chromium, PHONE, PUBLIC_NAME, startBrowser, texts } from '../rig/browser.ts';
import { startDaemon } from '../rig/daemon.ts';
import { scriptedHost } from '../rig/journals.ts';
import { startMember } from '../rig/members.ts';
import { debian } from '../rig/packages.ts';
import { freePort, onStop, scratchFile, scratchFolder, start } from '../rig/processes.ts';
import { election, playOverlap, startAgent } from '../rig/review.ts';
import { describeWith } from '../rig/suite.ts';

const nginx = debian('nginx');

/** Passes /ops/skew on. With a slash at the end of `upstream`, nginx strips the path and leaves a doubled slash. */
async function startNginx(port, upstream) {
  const folder = scratchFolder();
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${folder};`);
  const config = `daemon off; master_process off; pid ${folder}/pid; events {}
    http { access_log off; ${paths.join(' ')} proxy_buffering off;
      server { listen 127.0.0.1:${port}; location /ops/skew { proxy_pass ${upstream}; proxy_set_header Host $host; } } }`;
  const args = ['-e', 'stderr', '-p', folder, '-c', scratchFile('nginx.conf', config)];
  const server = start(nginx.bin('nginx'), args, { env: nginx.env });
  await server.until(() => fetch(`http://127.0.0.1:${port}/ops/skew`));
}

/** A journal with one overlap `age` seconds ago among 60 healthy elections, and 12,000 routine events after it. */
function buriedOverlap(age) {
  const past = scriptedHost('observer', { zero: Date.now() / 1000 - age - 31 }).start(-10);
  for (let index = 0; index < 60; index++) past.leads(`e${index}`, 'a', 0, 80);
  past.leads('zz', 'a', 0, 32).leads('zz', 'b', 31, 80);
  const overlap = {
    ...{ id: '0123456789ab', incident: '0123456789ab', members: ['a', 'b'], length: { lo: 0.98, hi: 1.02 } },
    ...{ since: past.up(31.01), until: past.up(31.99), proven: true, certainty: 'proven', basis: 'uptime' },
  };
  past.add(33, { type: 'overlap', election: 'zz', overlap: { ...overlap, ongoing: false, fenced: false } });
  for (let index = 0; index < 12_000; index++)
    past.add(100 + (index * (age - 100)) / 12_000, { type: 'stall', size: 0.3 });
  return past.write();
}

describeWith([chromium, nginx], "the daemon's page in Chromium", () => {
  let browser;
  afterEach(() => browser.closePages());
  beforeAll(async () => {
    browser = await startBrowser();
  });
  const click = (page, name) => page.getByRole('button', { name }).first().click();

  test('it follows an incident as it happens, and says when it no longer follows the present', async () => {
    const [a, b] = [await startMember('a', true), await startMember('b')];
    const daemon = await startDaemon({ host: 'observer', elections: [election('billing', a, b)] });
    const { page, errors, requests } = await browser.open(daemon.url);
    await expect.poll(() => texts(page, '.summary h3')).toEqual(['No two leaders were seen in billing.']);
    expect(await texts(page, '.finding.ok .muted')).toEqual([expect.stringMatching(/^since [\d:]{8} UTC$/)]);
    await playOverlap(a, b, 10);
    await expect
      .poll(() => texts(page, '.critical h3'))
      .toEqual([expect.stringMatching(/^In billing, a and b both led for at least .* and at most/)]);
    await expect.poll(() => texts(page, '.chip.leads')).toEqual([expect.stringMatching(/^b has led for .*, term 2$/)]);
    await expect.poll(() => page.locator('.chart .overlap').count()).toBe(2);
    expect(await texts(page, '.window')).toEqual([expect.stringContaining(', following the present')]);
    await click(page, 'Show on the timeline');
    expect(await texts(page, '.window')).toEqual([expect.stringContaining('Not following the present')]);
    await click(page, 'Follow the present');
    await expect.poll(() => page.url()).toMatch(/#overlap=\w{12}&last=300s$/);
    expect([errors, requests.filter((url) => !url.startsWith(daemon.url))]).toEqual([[], []]);
  });

  test('a daemon that hangs or is gone greys the page, and one that is back restores it', async () => {
    const daemon = await startDaemon({ elections: [election('billing', await startMember('a', true))] });
    const { page } = await browser.open(daemon.url);
    const state = async () => [
      (await page.getByRole('alert').allTextContents()).join(),
      await page.locator('[aria-label=Now] h2').textContent(),
      await page.locator('.summary').evaluate((element) => getComputedStyle(element).filter),
    ];
    const silent = (why) => [expect.stringContaining(why), expect.stringMatching(/^Last known/), 'grayscale(1)'];
    daemon.signal('SIGSTOP');
    await expect.poll(state).toEqual(silent('does not answer (it hangs'));
    daemon.signal('SIGCONT');
    await expect.poll(state).toEqual(['', 'Now', 'none']);
    await daemon.stop();
    await expect.poll(state).toEqual(silent('does not answer (no connection'));
  });

  test('a reply that stops halfway counts as a hang', async () => {
    const html = await (await fetch((await startDaemon()).url)).text();
    const server = createServer(({ url }, response) => (url === '/' ? response.end(html) : response.write('{"host":')));
    onStop(async () => server.close().closeAllConnections());
    const port = await freePort();
    server.listen(port, '127.0.0.1');
    const { page } = await browser.open(`http://127.0.0.1:${port}`, { ready: '[role=alert]' });
    expect(await texts(page, '[role=alert], [aria-label=Now] h2')).toEqual([
      expect.stringContaining('it hangs'),
      'Not known',
    ]);
  });

  test('on a hub with 600 agents, the filter finds any host with its whole election', async () => {
    const hub = await startLargeHub(600, 3600);
    const { page, errors } = await browser.open(`${hub.url}/#filter=host-599`);
    expect(await texts(page, '.now td:first-child')).toEqual(['election-199', 'Clock of host-599']);
    expect(await page.locator('.chart .lane').count()).toBe(6);
    await page.getByRole('searchbox').fill('');
    await expect.poll(() => texts(page, '.now .chip')).toContain('600 of 600 agents up');
    expect(errors).toEqual([]);
    await hub.stop();
  });

  test('with no config it gives no all-clear, and says what to add', async () => {
    const { page } = await browser.open((await startDaemon({ host: 'bare' })).url);
    expect(await page.locator('.ok').count()).toBe(0);
    expect(await page.getByLabel('What is watched').textContent()).toMatch(
      /only the clock of bare.*no election is configured. Add elections.*set clock.ntp_servers/,
    );
    await page.getByRole('link', { name: 'elections' }).click();
    await page.waitForURL(/elections\.md$/);
    expect(await page.locator('h1').count()).toBe(1);
  });

  test.each([
    ['nine minutes', 540],
    ['three days', 3 * 86_400],
  ])('an overlap %s old comes first, behind 12,000 events and a restart', async (_, age) => {
    const daemon = await startDaemon({ host: 'observer' }, { storage: buriedOverlap(age) });
    const { page } = await browser.open(daemon.url, PHONE);
    expect((await texts(page, '.finding h3'))[0]).toMatch(/^In zz, a and b both led/);
    expect(await page.locator('.finding.ok').count()).toBe(0);
    await click(page, 'Show on the timeline');
    const band = await boxOf(page, '.band');
    expect([band.top > 0, band.bottom < PHONE.viewport.height]).toEqual([true, true]);
    expect(await texts(page, '.chart .on-fill')).not.toEqual([]);
  });

  test("an alert's link opens its overlap on a hub behind nginx, and the view can be downloaded", async () => {
    const port = await freePort();
    const external = `http://127.0.0.1:${port}/ops/skew`;
    const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((name) => startAgent(name)));
    const args = [`--web.external-url=${external}`];
    const hub = await startDaemon({ host: 'hub', agents: { urls: [a.url, b.url, c.url] } }, { args });
    await startNginx(port, `${hub.url}/`);
    await expect.poll(() => hub.value('skewwatch_agents', { state: 'up' })).toBe(3);
    await playOverlap(a.member, b.member);
    await c.stop();
    const [{ labels }] = await hub.until(async () => {
      const series = (await hub.metrics()).all('skewwatch_overlap_age_seconds');
      return series.length > 0 && series;
    });

    const { page, errors } = await browser.open(labels.url);
    await expect
      .poll(() => texts(page, '.selected h3'))
      .toEqual([expect.stringMatching(/a and b both led .* at most/)]);
    await expect.poll(() => page.getByLabel('Now').textContent()).toMatch(/2 of 3 agents up.*node-c is down/);
    const download = async (format) => {
      const [file] = await Promise.all([page.waitForEvent('download'), click(page, `Download ${format}`)]);
      const path = join(scratchFolder(), file.suggestedFilename());
      await file.saveAs(path);
      return path;
    };
    expect(readFileSync(await download('Markdown'), 'utf8')).toMatch(
      /^# Incident report\n\n\*\*In billing.*## Impact/s,
    );
    const file = pathToFileURL(await download('HTML')).href;
    const report = await browser.open(file);
    expect([report.errors, report.requests, await texts(report.page, '.critical h3')]).toEqual([
      [],
      [file],
      [expect.stringContaining('a and b both led')],
    ]);
    const copy = join(scratchFolder(), 'copy.html');
    writeFileSync(copy, await page.content());
    const saved = await browser.open(pathToFileURL(copy).href);
    expect(await texts(saved.page, 'h1, [role=alert]')).toEqual([expect.stringContaining('saved copy'), 'skewwatch']);

    // Without the last slash, and with an id that this hub never had.
    await page.goto(`${external}#overlap=ffffffffffff`);
    await expect
      .poll(() => texts(page, '.notice'))
      .toContainEqual(expect.stringContaining("not in this daemon's journal"));
    expect(errors).toEqual([]);

    const runbook = await browser.open(`${external}/runbooks/MultipleLeaders.md`, { ...PHONE, ready: 'h1' });
    const overflow = await runbook.page.evaluate(() => document.documentElement.scrollWidth - 390);
    expect([runbook.errors, overflow]).toEqual([[], 0]);
  });

  test('behind an nginx that passes its path and its public name on, it needs the external URL', async () => {
    const behindNginx = async (...args) => {
      const [port, daemon] = [await freePort(), await startDaemon({ host: 'observer' }, { args })];
      await startNginx(port, daemon.url);
      return `http://${PUBLIC_NAME}:${port}/ops/skew`;
    };
    const refused = await browser.open(await behindNginx(), { ready: 'body' });
    expect(await refused.page.textContent('body')).toContain('set --web.external-url');
    const { page, errors } = await browser.open(await behindNginx(`--web.external-url=http://${PUBLIC_NAME}/ops/skew`));
    await page.getByRole('link', { name: 'Help' }).click();
    await page.waitForURL(/ops\/skew\/report\.md$/);
    expect([errors, await texts(page, 'h1')]).toEqual([[], ['The page, the report and the demo']]);
  });

  test('every row and every member of the present can be opened', async () => {
    const members = await Promise.all(Array.from({ length: 10 }, (_, index) => startMember(`m${index}`, index === 9)));
    const slow = (...parts) => ({ ...election(...parts), interval: '1s' });
    const others = Array.from({ length: 20 }, (_, index) => slow(`e${index}`, members[9]));
    const daemon = await startDaemon({ elections: [slow('big', ...members), ...others] });
    const { page } = await browser.open(daemon.url);
    await click(page, /more rows/);
    expect(await page.locator('.now tr').count()).toBe(22);
    await page.getByRole('searchbox').fill('big');
    // The press outlasts a refresh that changes the row.
    await page.getByRole('button', { name: '4 more' }).hover();
    await page.mouse.down();
    members[9].reply = { leader: true, term: 7 };
    await daemon.until(() => daemon.value('skewwatch_member_term', { election: 'big' }));
    for (let refresh = 0; refresh < 3; refresh++) await page.waitForResponse(/api\/v1\/status/);
    await page.mouse.up();
    await expect.poll(() => texts(page, '.now .chip')).toHaveLength(10);
  });
});
