import { readdirSync } from 'node:fs';
import { createLog } from '../src/core/log.ts';
import { openJournal } from '../src/journal/journal.ts';
import { gather } from '../src/report/gather.ts';
import { scriptedHost } from '../test/rig/journals.ts';
import { scratchFolder } from '../test/rig/processes.ts';

export const long = true;

const DAYS = Number(process.env.JOURNAL_DAYS ?? 30);
const TENURE = 0.5;
const BATCH = 1000;

/** A split brain and its cause, and then a leader that flaps twice a second, through a journal of the default size. */
export async function run() {
  const folder = scratchFolder();
  const host = scriptedHost('node-a').start(-60).step(16, -2);
  host.leads('billing', 'a', 0, 32).leads('billing', 'b', 31, 80);
  let now = host.records[0];
  const clock = { epoch: now.epoch, now: () => now.uptime, wall: () => now.wall };
  const journal = await openJournal({ folder, host: now.host, clock, log: createLog('silent') });
  let written = 0;
  for (let from = 100; from < DAYS * 86_400;) {
    for (let turn = 0; turn < BATCH; turn++, from += TENURE)
      host.leads('noisy', turn % 2 ? 'x' : 'y', from, from + 0.9 * TENURE);
    for (now of host.records.splice(0).sort((a, b) => a.uptime - b.uptime)) {
      journal.append(now.event);
      written++;
    }
    await journal.flush();
  }
  await journal.close();
  const { user, system } = process.cpuUsage();
  const { findings } = await gather({ sources: [folder], election: 'billing', access: {}, timeout: 1, progress() {} });
  return [
    {
      days: DAYS,
      records: written,
      'CPU µs a record': Math.round((user + system) / written),
      files: readdirSync(folder).length,
      'split brain kept': findings[0].level === 'critical',
      'cause kept': findings[0].details.join().includes('stepped back 2 s'),
    },
  ];
}
