import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium, startBrowser } from '../test/rig/browser.ts';
import { startDaemon } from '../test/rig/daemon.ts';
import { scriptedHost } from '../test/rig/journals.ts';
import { scratchFolder } from '../test/rig/processes.ts';
import { mebibytes, quantile } from './measure.ts';
import { seconds, timedReport } from './timed-report.ts';

export const needs = [chromium];

/**
 * One of four agents that pass an election round every 10 s. Of its events 80% are tenures, and the rest blind spots
 * and steps. One handover in 25 is an overlap.
 */
function journal(index, events, zero = undefined) {
  const name = `m${index}`;
  const host = scriptedHost(`host-${index}`, {
    booted: -1000.123_456_789 * (index + 1),
    errorBound: 0.001_234_567_891,
    zero,
  });
  const blind = { type: 'blind', probe: 'claim', target: `e${index >> 2}/${name}`, reason: 'timeout', ended: true };
  for (let round = 0; host.records.length < events; round++) {
    const from = (round * 4 + (index % 4)) * 10 + Math.sin(round) / 100;
    host.leads(`e${index >> 2}`, name, from, from + (round % 25 === 0 ? 11 : 9.8), { term: round * 4 + (index % 4) });
    if (round % 4 === 0) host.add(from + 20, { ...blind, since: host.up(from + 19) });
    if (round % 4 === 2) host.step(from + 25, round % 8 === 2 ? -0.2 : 0.2);
  }
  return host.write();
}

export async function run() {
  const rows = [];
  const out = scratchFolder();
  const folders = Array.from({ length: 100 }, (_, index) => journal(index, 10_000));
  const sizes = { '4 journals, 40,000 events': folders.slice(0, 4), '100 journals, a million events': folders };
  for (const [size, some] of Object.entries(sizes)) {
    for (const format of ['md', 'json', 'html'])
      rows.push({
        work: `report, ${size}, ${format}`,
        ...(await timedReport(some, join(out, `${some.length}.${format}`))),
      });
  }

  const browser = await startBrowser();
  const draw = async (work, url) => {
    let opened;
    rows.push({
      work,
      seconds: await seconds(async () => {
        opened = await browser.open(url);
      }),
    });
    await opened.page.close();
  };
  for (const [size, some] of Object.entries(sizes))
    await draw(`first drawing, ${size}`, pathToFileURL(join(out, `${some.length}.html`)).href);

  // The last is a full journal.
  for (const events of [1000, 10_000, 150_000]) {
    const storage = journal(0, events, Date.now() / 1000 - events * 16);
    let daemon;
    const ready = await seconds(async () => {
      daemon = await startDaemon({ host: 'host-0' }, { storage });
    });
    rows.push({
      work: `daemon ready, ${events} events on disk`,
      seconds: ready,
      'peak MiB': mebibytes(daemon.pid, 'VmHWM'),
    });
    const pages = [];
    for (let page = 0; page < 30; page++) {
      const url = `${daemon.url}/api/v1/events?after=${Math.floor(((events - 1000) * page) / 30)}`;
      pages.push(await seconds(async () => (await fetch(url)).arrayBuffer()));
    }
    rows.push({
      work: `events API, median page of 1000, of ${events}`,
      seconds: quantile(pages, 0.5),
      'peak MiB': mebibytes(daemon.pid, 'VmHWM'),
    });
    await draw(`the page with its journal read, ${events} events on disk`, daemon.url);
    await daemon.stop();
  }
  return rows;
}
