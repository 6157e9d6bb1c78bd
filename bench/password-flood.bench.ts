import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { hashSync } from 'bcryptjs';
import { stringify } from 'yaml';
import { parseExposition, startDaemon } from '../test/rig/daemon.ts';
import { listen, scratchFile } from '../test/rig/processes.ts';
import { median, quantile } from './measure.ts';

const SECONDS = 10;
const INTERVAL_MS = 50;
const GUESSERS = 16;

/** How evenly a member is probed, with and without a flood of wrong passwords. */
export async function run() {
  let arrivals = [];
  const member = await listen(
    createServer((_, response) => {
      arrivals.push(performance.now());
      response.end('{"leader": true}');
    }),
  );
  const members = [{ name: 'a', url: `http://127.0.0.1:${member}/` }];
  const file = scratchFile('web.yml', stringify({ basic_auth_users: { scraper: hashSync('right', 10) } }));
  const daemon = await startDaemon(
    { elections: [{ name: 'billing', kind: 'http', interval: `${INTERVAL_MS}ms`, members }] },
    { args: [`--web.config.file=${file}`] },
  );
  const scrape = async (password) =>
    (
      await fetch(`${daemon.url}/metrics`, { headers: { authorization: `Basic ${btoa(`scraper:${password}`)}` } })
    ).text();
  const missedRounds = async () => parseExposition(await scrape('right')).value('skewwatch_probe_missed_rounds_total');

  const rows = [];
  for (const guessers of [0, GUESSERS]) {
    const missedBefore = await missedRounds();
    const end = performance.now() + SECONDS * 1000;
    let guesses = 0;
    const guess = async () => {
      while (performance.now() < end) await scrape(`guess-${guesses++}`);
    };
    arrivals = [];
    await Promise.all([sleep(SECONDS * 1000), ...Array.from({ length: guessers }, guess)]);
    const jitter = arrivals.slice(1).map((at, i) => Math.abs(at - arrivals[i] - INTERVAL_MS));
    rows.push({
      'wrong passwords a second': Math.round(guesses / SECONDS),
      'median probe jitter ms': +median(jitter).toFixed(1),
      'p99 ms': +quantile(jitter, 0.99).toFixed(1),
      'missed rounds': (await missedRounds()) - missedBefore,
    });
  }
  return rows;
}
