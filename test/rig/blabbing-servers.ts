import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { BSON } from 'mongodb';
import { freePort, listen } from './processes.ts';

function int32(value, order) {
  const bytes = Buffer.alloc(4);
  bytes[`writeInt32${order}`](value);
  return bytes;
}

/** Each protocol's way to say no, with a text of the server's choice. */
const REJECTIONS = {
  postgres(text) {
    const fields = Buffer.from(`SFATAL\0C28P01\0M${text}\0D${text}\0\0`);
    return Buffer.concat([Buffer.from('E'), int32(fields.length + 4, 'BE'), fields]);
  },
  mysql(text) {
    const accessDenied = Buffer.concat([Buffer.from([0xff, 0x15, 0x04]), Buffer.from(`#28000${text}`)]);
    return Buffer.concat([int32(accessDenied.length, 'LE'), accessDenied]);
  },
  mongodb(text, request) {
    const document = BSON.serialize({ ok: 0, code: 18, codeName: text, errmsg: text });
    const [reply, message] = [1, 2013];
    const legacy = request.readInt32LE(12) !== message;
    const preamble = legacy ? Buffer.concat([Buffer.alloc(16), int32(1, 'LE')]) : Buffer.alloc(5);
    const header = [16 + preamble.length + document.length, 1, request.readInt32LE(4), legacy ? reply : message];
    return Buffer.concat([...header.map((field) => int32(field, 'LE')), preamble, document]);
  },
  redis: (text, request) => `-${text} ${text}\r\n`.repeat(String(request).split(/^\*/m).length - 1),
  memcached: (text) => `CLIENT_ERROR ${text}\r\n`,
  tcp: (text) => `${text} is not executed because it is not in the whitelist.\n`,
};

/**
 * Servers that fail in every way, and repeat `secret` and all that they were sent wherever a reply has room.
 * `portFor(fault, scheme)` gives one's port, and `heard()` is all that reached any of them.
 */
export async function blabbingServers(secret) {
  let heard = '';
  const tcp = (answer) =>
    listen(
      net.createServer((socket) => {
        socket.on('error', () => {});
        socket.on('data', (request) => {
          heard += request;
          answer(socket, request);
        });
      }),
    );
  const web = (status, issuing = false) =>
    listen(
      http.createServer(async (request, response) => {
        const echo = `${secret} ${request.url} ${request.rawHeaders} ${await buffer(request).catch(String)}`;
        heard += echo;
        if (issuing && request.method === 'POST')
          return response.end(JSON.stringify({ token: secret, access_token: secret, expires_in: 60 }));
        const headers = { 'www-authenticate': secret, location: `/${secret}`, 'content-type': secret, date: secret };
        const body = JSON.stringify({ error: echo, errors: [echo], message: echo, reason: secret, code: secret });
        response.writeHead(status, secret, headers).end(status === 200 ? `${echo} ${body}` : body);
      }),
    );

  const rejecting = { http: await web(401) };
  for (const [scheme, reject] of Object.entries(REJECTIONS))
    rejecting[scheme] = await (scheme === 'mysql'
      ? listen(net.createServer((socket) => socket.on('error', () => {}).end(reject(secret))))
      : tcp((socket, request) => socket.write(reject(secret, request))));
  const ports = {
    refuse: await freePort(),
    hang: await tcp(() => {}),
    reset: await tcp((socket) => socket.resetAndDestroy()),
    echo: await tcp((socket, request) => socket.end(`${secret} ${request}\r\n`)),
    garbage: await web(200),
    redirect: await web(302),
    fail: await web(500),
    // Hands out the secret as a token, and then fails.
    issue: await web(500, true),
  };
  return {
    faults: [...Object.keys(ports), 'reject'],
    portFor: (fault, scheme) => ports[fault] ?? rejecting[scheme],
    heard: () => heard,
  };
}
