import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { configText, startDaemon } from '../test/rig/daemon.ts';
import { listen } from '../test/rig/processes.ts';
import { BAD_CONFIGS } from '../test/rig/sick-targets.ts';
import { startMembers } from './members.ts';

const MEMBERS = 15_000;

/** The longest wait between two probes of a member that is polled every 10 ms, during each sort of reload. */
export async function run() {
  let [last, longest] = [0, 0];
  const server = createServer((_, response) => {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
    response.end('{"leader": true}');
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  const watched = { name: 'watched', kind: 'http', interval: '10ms', members: [{ name: 'a', url }] };
  const origin = await startMembers({ '/': { tenures: [] } });
  const others = Array.from({ length: MEMBERS / 3 }, (_, i) => ({
    name: `e${i}`,
    kind: 'http',
    interval: '1m',
    members: ['a', 'b', 'c'].map((name) => ({ name, url: `${origin}/?${i}${name}` })),
  }));
  const [small, large] = [[watched], [watched, ...others]].map((elections) => configText({ elections }));
  const daemon = await startDaemon({ elections: [watched] });
  const reloads = () => daemon.output().match(/config reloaded|the old config keeps running/g)?.length ?? 0;
  const files = {
    'no change': small,
    ...BAD_CONFIGS,
    [`${MEMBERS} members added`]: large,
    'the same again': large,
    'all removed': small,
  };
  const rows = [];
  for (const [reload, text] of Object.entries(files)) {
    await sleep(1000);
    longest = 0;
    await sleep(5000);
    const usual = Math.round(longest);
    const [before, began] = [reloads(), performance.now()];
    longest = 0;
    daemon.reload(text);
    await daemon.until(() => reloads() > before, 120_000);
    const seconds = ((performance.now() - began) / 1000).toFixed(1);
    await sleep(1000);
    rows.push({ reload, 'took, s': seconds, 'longest wait, ms': Math.round(longest), 'in the 5 s before': usual });
  }
  return rows;
}
