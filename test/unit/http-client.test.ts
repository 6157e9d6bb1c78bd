import { randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { HttpClient, textOf } from '../../src/systems/http/client.ts';
import { listen, onStop, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

async function clientsOf(server, paths) {
  const port = await listen(server);
  const clients = paths.map((path) => new HttpClient({ url: `http://127.0.0.1:${port}/${path}` }));
  for (const client of clients) onStop(() => client.close());
  return clients;
}

// All sockets read into one buffer.
test('large replies that arrive at once are not mixed up', async () => {
  const bodies = Array.from({ length: 8 }, () => randomBytes(450_000).toString('hex'));
  const server = createServer(({ url }, response) => {
    const i = Number(url.slice(1));
    // Every other one is sent in chunks.
    if (i % 2) response.write('');
    response.end(bodies[i]);
  });
  const clients = await clientsOf(server, Object.keys(bodies));
  for (let round = 0; round < 3; round++) {
    const replies = await Promise.all(clients.map((client) => client.request()));
    expect(replies.map((reply, i) => textOf(reply) === bodies[i])).not.toContain(false);
  }
});

test('nor are headers that arrive in pieces, after an interim reply', async () => {
  const server = createTcpServer({ noDelay: true }, (socket) =>
    socket.once('data', async (request) => {
      const name = /\/(\w+)/.exec(request)[1];
      const reply = `HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nx-name: ${name}\r\n\r\n${name}`;
      for (const piece of reply.match(/.{1,5}/gs)) await sleep(1, socket.write(piece));
      socket.end();
    }),
  );
  const names = ['a'.repeat(20), 'b'.repeat(30)];
  const replies = await Promise.all((await clientsOf(server, names)).map((client) => client.request()));
  expect(replies.map((reply) => [reply.headers['x-name'], textOf(reply)])).toEqual(names.map((name) => [name, name]));
});

test('a reply that is cut short is no answer', async () => {
  const server = createTcpServer((socket) =>
    socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\ncontent-length: 20\r\n\r\nlead 1')),
  );
  const [client] = await clientsOf(server, ['']);
  await expect(client.request()).rejects.toThrow();
});
