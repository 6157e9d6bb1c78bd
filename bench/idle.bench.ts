import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { command, startDaemon } from '../test/rig/daemon.ts';
import { iproute } from '../test/rig/namespaces.ts';
import { scratchFolder, start } from '../test/rig/processes.ts';
import { cpuSeconds, hammer, mebibytes, median, wrk } from './measure.ts';
import { FOREVER, startMembers } from './members.ts';

export const needs = [wrk, iproute];

/** With no config the daemon looks for a time daemon, so it gets a network of its own. */
async function startAlone() {
  const script = 'LD_LIBRARY_PATH=$1 "$0" link set lo up && shift && echo && exec "$@"';
  const daemon = start(
    'unshare',
    ['-rn', 'sh', '-c', script, iproute.bin('ip'), iproute.env.LD_LIBRARY_PATH, process.execPath, command],
    {
      env: { XDG_STATE_HOME: scratchFolder() },
    },
  );
  await once(daemon.child.stdout, 'data');
  const began = performance.now();
  while (!daemon.output().includes('listening on')) await once(daemon.child.stderr, 'data');
  return { ...daemon, readyMs: performance.now() - began };
}

const SETTLE = 30;
const SECONDS = 60;

export async function run() {
  const starts = [];
  for (let i = 0; i < 5; i++) {
    const { readyMs, stop } = await startAlone();
    starts.push(readyMs);
    await stop();
  }
  console.log(`Ready after ${Math.round(median(starts))} ms, the median of ${starts.length} starts`);

  const url = `${await startMembers({ '/a': { tenures: [[0, FOREVER]] } })}/a`;
  const followed = await startDaemon({ host: 'followed' });
  const agent = await startDaemon({
    host: 'agent',
    elections: [{ name: 'e', kind: 'http', members: [{ name: 'a', url }] }],
  });
  const daemons = {
    'no config': await startAlone(),
    'a one-line config': await startDaemon(),
    'the same, followed by a hub': followed,
    'one member, followed by a hub': agent,
    'the hub of those two': await startDaemon({ agents: { urls: [followed.url, agent.url] } }),
  };
  await sleep(SETTLE * 1000);
  const before = Object.values(daemons).map(({ pid }) => cpuSeconds(pid));
  await sleep(SECONDS * 1000);
  const rows = Object.entries(daemons).map(([daemon, { pid }], i) => ({
    daemon,
    '% of a core': ((100 * (cpuSeconds(pid) - before[i])) / SECONDS).toFixed(2),
    MiB: mebibytes(pid),
  }));
  for (const row of rows) {
    const { url, pid } = daemons[row.daemon];
    if (!url) continue;
    await hammer(`${url}/metrics`, 10);
    row['peak MiB under scrape load'] = mebibytes(pid, 'VmHWM');
  }
  return rows;
}
