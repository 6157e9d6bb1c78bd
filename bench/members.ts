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

/** A histogram-heavy exposition with the gauge at its very end, where it costs the most to find. */
export function exposition(bytes) {
  const lines = [];
  for (let size = 0; size < bytes; size += lines.at(-1).length) {
    const i = lines.length;
    lines.push(
      `rest_client_request_duration_seconds_bucket{host="node-${i % 97}",verb="GET",le="${i % 13}.5"} ${i * 7}\n`,
    );
  }
  return `${lines.join('')}leader_election_master_status{name="x"} 0\n`;
}
