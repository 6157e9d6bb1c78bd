import { statSync } from 'node:fs';
import { command } from '../test/rig/daemon.ts';
import { start } from '../test/rig/processes.ts';

export async function seconds(work) {
  const began = performance.now();
  await work();
  return Number(((performance.now() - began) / 1000).toFixed(3));
}

const TELL_USAGE = 'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

export async function timedReport(args, output) {
  let run;
  const took = await seconds(async () => {
    run = start(process.execPath, ['--import', TELL_USAGE, command, 'report', ...args, '--output', output]);
    if ((await run.exited) !== 0) throw new Error(run.output());
  });
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(run.output().trim().split('\n').at(-1));
  return {
    seconds: took,
    'CPU seconds': Math.round((userCPUTime + systemCPUTime) / 1e4) / 100,
    'peak MiB': Math.round(maxRSS / 1024),
    'file MiB': Number((statSync(output).size / 2 ** 20).toFixed(1)),
  };
}
