import { join } from 'node:path';
import { chromium as playwright } from 'playwright-core';
import { debian } from './packages.ts';
import { onStop, scratchFile } from './processes.ts';

export const chromium = debian('chromium', 'fonts-dejavu-core');

export const PHONE = { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true };

/** The browser takes this name for 127.0.0.1, without asking DNS. */
export const PUBLIC_NAME = 'ops.test';

export const texts = (page, selector) => page.locator(selector).allTextContents();

/** The chart is drawn afresh on each change, so it is measured in one step. */
export const boxOf = (page, selector) =>
  page.evaluate((found) => document.querySelector(`.chart ${found}`)?.getBoundingClientRect().toJSON(), selector);

/** Headless Chromium, which asks DNS for no name and reaches nothing but loopback. */
export async function startBrowser() {
  const fonts = `<fontconfig><dir>${join(chromium.root, 'usr/share/fonts')}</dir></fontconfig>`;
  // PulseAudio keeps a private library at an absolute path.
  const LD_LIBRARY_PATH = chromium.env.LD_LIBRARY_PATH.split(':')
    .flatMap((dir) => [dir, join(dir, 'pulseaudio')])
    .join(':');
  const browser = await playwright.launch({
    executablePath: join(chromium.root, 'usr/lib/chromium/chromium'),
    args: [
      '--disable-gpu',
      '--disable-quic',
      `--host-resolver-rules=MAP ${PUBLIC_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
    ],
    env: { ...process.env, LD_LIBRARY_PATH, FONTCONFIG_FILE: scratchFile('fonts.conf', fonts) },
  });
  onStop(() => browser.close());
  return {
    closePages: () => Promise.all(browser.contexts().map((context) => context.close())),
    /** Opens a page, waits for `ready` to show, and keeps its errors and the addresses that it asked for. */
    async open(url, { ready = 'main:not([aria-busy=true]) .chart .group', ...options } = {}) {
      const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
      const [errors, requests] = [[], []];
      page.setDefaultTimeout(60_000);
      page.on('pageerror', (error) => errors.push(error.message));
      page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
      page.on('request', (request) => requests.push(request.url()));
      await page.goto(url);
      await page.locator(ready).first().waitFor();
      return { page, errors, requests };
    },
  };
}
