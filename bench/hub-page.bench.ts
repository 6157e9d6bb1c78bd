import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium, startBrowser } from '../test/rig/browser.ts';
import { scratchFolder, stopAll } from '../test/rig/processes.ts';
import { startLargeHub } from './large-hub.ts';
import { cpuSeconds, median } from './measure.ts';
import { timedReport } from './timed-report.ts';

export const long = true;
export const needs = [chromium];

const AGENTS = Number(process.env.AGENTS ?? 3000);
/** Each election hands over this often, in seconds. */
const TURN = 600;
/** The journal is given this many seconds to take in the first exchanges with each agent. */
const SETTLING = 15;
const RUNS = 3;

/** Runs in the page. A task that is queued from a frame's callback runs once that frame is painted. */
function noteDrawings() {
  const drawn = (selector) =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (!document.querySelector(selector)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() / 1000)));
      });
      observer.observe(document, { subtree: true, childList: true, attributes: true });
    });
  Object.assign(globalThis, { drawings: { first: drawn('.chart .group'), whole: drawn('main[aria-busy=false]') } });
}

/** The most CPU time that the hub's main thread spent between two answers to a trivial request. A probe waits as long. */
async function longestHold(hub, work) {
  let [longest, isDone] = [0, false];
  const done = work().finally(() => {
    isDone = true;
  });
  while (!isDone) {
    const before = cpuSeconds(hub.child.pid, [hub.child.pid]);
    await (await fetch(`${hub.url}/-/healthy`)).text();
    longest = Math.max(longest, cpuSeconds(hub.child.pid, [hub.child.pid]) - before);
    await sleep(5);
  }
  return { ...(await done), 'longest hold of the hub, ms': Math.round(longest * 1000) };
}

export async function run() {
  const hub = await startLargeHub(AGENTS, TURN);
  const newest = async () => (await (await fetch(`${hub.url}/api/v1/events?limit=1`)).json()).records[0].seq;
  await sleep(SETTLING * 1000);
  const browser = await startBrowser();

  async function openPage() {
    const runs = [];
    for (let run = 0; run < RUNS; run++) {
      const { page } = await browser.open('about:blank', { ready: 'html' });
      const session = await page.context().browser().newBrowserCDPSession();
      const cpu = async () =>
        (await session.send('SystemInfo.getProcessInfo')).processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
      await page.addInitScript(noteDrawings);
      const before = await cpu();
      await page.goto(hub.url, { waitUntil: 'commit' });
      const seconds = await page.evaluate('drawings.first');
      const used = (await cpu()) - before;
      runs.push({ seconds, 'CPU seconds': used, 'with the journal read': await page.evaluate('drawings.whole') });
      await page.close();
    }
    return Object.fromEntries(
      Object.keys(runs[0]).map((key) => [key, Number(median(runs.map((each) => each[key])).toFixed(2))]),
    );
  }

  const output = join(scratchFolder(), 'report.md');
  const work = {
    'no request': () => sleep(5000),
    'first drawing of the page': openPage,
    'report, one election': () => timedReport([hub.url, '--election=election-7'], output),
    report: () => timedReport([hub.url], output),
  };
  const rows = [];
  for (const [name, each] of Object.entries(work))
    rows.push({ work: name, events: await newest(), ...(await longestHold(hub, each)) });
  await stopAll();
  return rows;
}
