// A service with a common bug: it checks its lease against the wall clock. It trusts a lease of 3 s for 2 s, so its
// margin is 1 s. With --monotonic it is mended.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const options = { port: { type: 'string' }, store: { type: 'string' }, monotonic: { type: 'boolean' } };
const { port, store, monotonic } = parseArgs({ options }).values;
const now = monotonic ? () => performance.now() : () => Date.now();
let deadline = 0;

// With time_seconds, the drill can check that a step has reached this process.
createServer((_, response) => {
  response.end(JSON.stringify({ leader: now() < deadline, time_seconds: Date.now() / 1000 }));
}).listen(Number(port), '127.0.0.1');

for (;;) {
  const asked = now();
  const request = { method: 'PUT', signal: AbortSignal.timeout(1000) };
  const reply = await fetch(`http://${store}/${process.pid}`, request).catch(() => undefined);
  if (reply?.ok) deadline = asked + 2000;
  await sleep(reply?.ok ? 500 : 25);
}
