import { fileURLToPath } from 'node:url';
import { freePort, scratchFile, start } from '../test/rig/processes.ts';

/** One clock for every process of a benchmark. */
export const monotonic = () => Number(process.hrtime.bigint()) / 1e9;

/** Finite, so that it survives JSON. */
export const FOREVER = 1e12;

/**
 * Serves many members from a process of its own. `script` gives each path its `tenures` on the monotonic clock, and
 * whether it reports its `edges`; or a fixed `body`.
 */
export async function startMembers(script) {
  const port = await freePort();
  const program = fileURLToPath(new URL('members-server.ts', import.meta.url));
  const server = start(process.execPath, [program, `${port}`, scratchFile('script.json', JSON.stringify(script))]);
  await server.until(() => server.output().includes('ready'));
  return `http://127.0.0.1:${port}`;
}
