import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium, startBrowser } from '../test/rig/browser.ts';
import { scratchFolder, stopAll } from '../test/rig/processes.ts';
import { startLargeHub } from './large-hub.ts';
import { median } from './measure.ts';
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

/** Runs in the hub. On SIGUSR2 it tells the most CPU time that has passed between two turns of its timers since the last. */
function noteHolds() {
  let [last, longest] = [process.threadCpuUsage(), 0];
  setInterval(() => {
    const { user, system } = process.threadCpuUsage(last);
    [last, longest] = [process.threadCpuUsage(), Math.max(longest, user + system)];
  }, 2).unref();
  process.on('SIGUSR2', () => {
    console.log(`held ${Math.round(longest / 1000)}`);
    longest = 0;
  });
}

/** For how many milliseconds at most the hub has kept a probe waiting, since this was last asked. */
async function longestHold(hub) {
  const seen = hub.output().length;
  hub.signal('SIGUSR2');
  return Number((await hub.until(() => /held (\d+)/.exec(hub.output().slice(seen))))[1]);
}

export async function run() {
  const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(`(${noteHolds})()`)}`;
  const hub = await startLargeHub(AGENTS, TURN, { env: { NODE_OPTIONS } });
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
      const tab = await page.context().newCDPSession(page);
      await tab.send('Performance.enable');
      await page.addInitScript(noteDrawings);
      // Chromium is busy for a while with the new window itself.
      await sleep(3000);
      const before = await cpu();
      await page.goto(hub.url, { waitUntil: 'commit' });
      const seconds = await page.evaluate('drawings.first');
      const { metrics } = await tab.send('Performance.getMetrics');
      const used = (await cpu()) - before;
      runs.push({
        seconds,
        'CPU seconds': used,
        "of the page's thread": metrics.find(({ name }) => name === 'ThreadTime').value,
        'with the journal read': await page.evaluate('drawings.whole'),
      });
      await page.close();
    }
    return Object.fromEntries(
      Object.keys(runs[0]).map((key) => [key, Number(median(runs.map((each) => each[key])).toFixed(2))]),
    );
  }

  const output = join(scratchFolder(), 'report.md');
  const work = {
    'no request': () => sleep(10_000, {}),
    'first drawing of the page': openPage,
    'report, one election': () => timedReport([hub.url, '--election=election-7'], output),
    report: () => timedReport([hub.url], output),
  };
  const rows = [];
  for (const [name, each] of Object.entries(work)) {
    await longestHold(hub);
    rows.push({ work: name, events: await newest(), ...(await each()), 'longest hold, ms': await longestHold(hub) });
  }
  await stopAll();
  return rows;
}
