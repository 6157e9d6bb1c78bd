import { once } from 'node:events';
import { connect } from 'node:net';
import { afterEach, expect, test } from 'vitest';
import { limits } from '../../src/core/limits.ts';
import { createLog } from '../../src/core/log.ts';
import { listen } from '../../src/web/server.ts';
import { onStop, stopAll, until } from '../rig/processes.ts';

afterEach(stopAll);

async function serve() {
  const held = [];
  const app = (request, response) => (request.url === '/hold' ? held.push(response) : response.end('OK'));
  const server = await listen(app, { host: '127.0.0.1', port: 0 }, { log: createLog('silent') });
  onStop(server.close);
  function send(text) {
    const socket = connect(Number(new URL(server.url).port), '127.0.0.1').on('error', () => {});
    socket.write(text);
    return socket;
  }
  return { held, send, status: async (options = {}) => (await fetch(server.url, options)).status };
}

const HOLD = 'GET /hold HTTP/1.1\r\nHost: localhost\r\n\r\n';

test('the request past the limit is refused, and a finished one gives its place back', async () => {
  const { held, send, status } = await serve();
  for (let i = 0; i < limits.concurrentRequests; i++) send(HOLD);
  await until(() => held.length === limits.concurrentRequests);
  expect(await status()).toBe(503);
  held[0].end();
  await expect.poll(status).toBe(200);
});

test('a client that leaves gives back all its places, the pipelined ones too', async () => {
  const { held, send, status } = await serve();
  for (const round of [1, 2]) {
    const socket = send(HOLD.repeat(limits.concurrentRequests));
    await until(() => held.length === round * limits.concurrentRequests);
    expect(await status()).toBe(503);
    socket.destroy();
    await expect.poll(status).toBe(200);
  }
});

test('a body and oversized headers are refused', async () => {
  const { send, status } = await serve();
  const [reply] = await once(send('POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000\r\n\r\n'), 'data');
  expect(String(reply)).toMatch(/^HTTP\/1.1 413/);
  expect(await status({ headers: { cookie: 'x'.repeat(17_000) } })).toBe(431);
  expect(await status({ headers: { cookie: 'x'.repeat(8000) } })).toBe(200);
});

test('a request that never ends, or never starts, is cut off', async () => {
  const { send } = await serve();
  const replies = await Promise.all(['GET / HTTP/1.1\r\nHost:', ''].map((text) => once(send(text), 'data')));
  for (const reply of replies) expect(String(reply)).toMatch(/^HTTP\/1.1 408/);
});
