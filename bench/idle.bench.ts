import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { command } from '../test/rig/daemon.ts';
import { iproute } from '../test/rig/namespaces.ts';
import { scratchFolder, start } from '../test/rig/processes.ts';
import { cpuSeconds, mebibytes, quantile, wrk } from './measure.ts';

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

export async function run() {
  const starts = [];
  for (let i = 0; i < 7; i++) {
    const { readyMs, stop } = await startAlone();
    starts.push(readyMs);
    await stop();
  }
  const { pid } = await startAlone();
  await sleep(20_000);
  const idle = mebibytes(pid);
  const cpu = cpuSeconds(pid);
  await sleep(30_000);
  const share = (cpuSeconds(pid) - cpu) / 30;
  const inside = ['-t', `${pid}`, '-U', '-n', '--preserve-credentials'];
  const load = start('nsenter', [...inside, wrk.bin('wrk'), '-t1', '-c4', '-d15s', 'http://127.0.0.1:19123/metrics'], {
    env: wrk.env,
  });
  if ((await load.exited) !== 0) throw new Error(load.output());
  return [
    {
      'ready, ms (median of 7)': Math.round(quantile(starts, 0.5)),
      'idle, % of a core': (share * 100).toFixed(3),
      'MiB after 20 s': idle,
      'MiB, peak under scrape load': mebibytes(pid, 'VmHWM'),
    },
  ];
}
