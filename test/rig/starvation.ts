import { readFileSync } from 'node:fs';

/** Waiting for this share of the time makes probes late, which raises the floor above the tests' overlaps. */
const STARVED = 0.15;

const waitedMs = (pid) => Number(readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[1]) / 1e6;

/**
 * Returns a function that tells whether the machine has since kept this process or one of the daemons waiting for a
 * core. The kernel counts only that wait, so a daemon that holds itself up is not excused.
 */
export function watchStarvation(daemons) {
  const pids = [process.pid, ...daemons.map(({ pid }) => pid)];
  const [before, began] = [pids.map(waitedMs), performance.now()];
  return () => pids.some((pid, i) => waitedMs(pid) - before[i] > STARVED * (performance.now() - began));
}
