import { readdirSync, readFileSync } from 'node:fs';
import { debian } from '../test/rig/packages.ts';
import { start } from '../test/rig/processes.ts';

export const wrk = debian('wrk');

/** CPU seconds of all of a process's threads, from the scheduler's own nanosecond count. */
export const cpuSeconds = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) => sum + Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'), 10),
    0,
  ) / 1e9;

/** `VmRSS` is the present resident size, and `VmHWM` the highest so far. */
export const mebibytes = (pid, field = 'VmRSS') =>
  Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 102.4) /
  10;

export const quantile = (values, q) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * q))];

export const median = (values) => quantile(values, 0.5);

/** Asks one loopback URL as fast as it answers, over four connections. */
export async function hammer(url, seconds) {
  const run = start(wrk.bin('wrk'), ['-t1', '-c4', `-d${seconds}s`, url], { env: wrk.env });
  await run.exited;
  if (/Non-2xx|Socket errors/.test(run.output())) throw new Error(run.output());
  return {
    requests: Number(/(\d+) requests in/.exec(run.output())[1]),
    perSecond: Number(/Requests\/sec:\s+([\d.]+)/.exec(run.output())[1]),
  };
}
