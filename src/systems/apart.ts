import { fork } from 'node:child_process';
import { extname } from 'node:path';

const HEAP_MIB = 2048;
const TIME_LIMIT_MS = 120_000;

interface Call {
  module: string;
  name: string;
  input: unknown;
}

const callHere = async ({ module, name, input }: Call) => (await import(module))[name](input);

/**
 * Calls a module's function in a process of its own, with plain data in and out. There it holds up no probe, cannot
 * take the daemon down, and gives all its memory back. Gives undefined if it throws, or runs out of memory or time.
 * `module` has no file extension, since that differs between the source and the build.
 */
export function callApart<Work extends (input: never) => unknown>(
  module: URL,
  name: string,
  input: Parameters<Work>[0],
): Promise<Awaited<ReturnType<Work>> | undefined> {
  const call = { module: module.href + extname(import.meta.url), name, input };
  return new Promise((resolve) => {
    const child = fork(import.meta.filename, {
      execArgv: [`--max-old-space-size=${HEAP_MIB}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      // A second SIGHUP to the daemon's process group must not end it.
      detached: true,
      timeout: TIME_LIMIT_MS,
    });
    child.once('spawn', () => child.send(call, () => {}));
    child.once('message', ([result]: [never]) => {
      resolve(result);
      child.disconnect();
    });
    // No process can be started, as at a limit on their number.
    child.once('error', () => resolve(callHere(call)));
    child.once('close', () => resolve(undefined));
  });
}

if (import.meta.main) process.on('message', async (call: Call) => process.send?.([await callHere(call)]));
