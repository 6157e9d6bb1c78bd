import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { BSON } from 'mongodb';
import { afterEach, describe, expect, test } from 'vitest';
import { asProbeError } from '../../src/core/failure.ts';
import { kindOf } from '../../src/systems/table.ts';
import { ttlSchema } from '../../src/ttl/config.ts';
import { freePort, listen, onStop, stopAll } from '../rig/processes.ts';

// Replies that the real servers give only in other releases, for an instant, or when broken.

afterEach(stopAll);

function connect(kind, port, settings = {}, offer = 'election') {
  const system = kindOf(offer, kind);
  const source = system.connect({ name: 'a', url: `${system.schemes[0]}://127.0.0.1:${port}`, ...settings });
  onStop(() => source.close());
  return source;
}

/** `answer` gives a status and a body. */
const serveJson = (answer) =>
  listen(
    createHttpServer(async (request, response) => {
      const [status, body] = answer(request, await text(request));
      response.writeHead(status).end(JSON.stringify(body));
    }),
  );

const serveBytes = (bytes) =>
  listen(createServer((socket) => socket.on('error', () => {}).once('data', () => socket.end(bytes))));

const reasonOf = (source) => source.claim().catch((error) => asProbeError(error).reason);

describe('etcd', () => {
  const header = { cluster_id: '1', member_id: '18446744073709551614' };

  test('tells apart ids that differ only in their last digit', async () => {
    const port = await serveJson(() => [200, { header, leader: '18446744073709551615', raftTerm: '4' }]);
    expect(await connect('etcd', port).claim()).toMatchObject({ leader: false, term: 4 });
  });

  test("does not give a new leader its predecessor's term", async () => {
    let raftTerm = '4';
    const port = await serveJson(({ url }, body) => {
      if (url === '/v3/kv/range' && !JSON.parse(body).serializable) raftTerm = '5';
      return [200, { header, leader: header.member_id, raftTerm }];
    });
    expect(await connect('etcd', port).claim()).toMatchObject({ leader: true, term: 5 });
  });

  test('logs in when asked to, keeps the token over a reconnect, and renews one that has ended', async () => {
    let logins = 0;
    let valid;
    const port = await serveJson(({ url, headers }, body) => {
      if (url === '/v3/auth/authenticate' && body === '{"name":"u","password":"p"}') {
        valid = `token.${++logins}`;
        return [200, { header, token: valid }];
      }
      if (!headers.authorization) return [400, { message: 'etcdserver: user name is empty' }];
      return headers.authorization === valid ? [200, { header }] : [401, { message: 'etcdserver: invalid auth token' }];
    });
    const source = connect('etcd', port, { username: 'u', password: 'p' });
    await source.claim();
    source.close();
    await source.claim();
    expect(logins).toBe(1);
    valid = undefined;
    await source.claim();
    expect(logins).toBe(2);
    expect(await reasonOf(connect('etcd', port))).toBe('unauthorized');
  });

  test('does not repeat a refused login on every probe', async () => {
    let logins = 0;
    const port = await serveJson(({ url }) => {
      if (url !== '/v3/auth/authenticate') return [400, { message: 'etcdserver: user name is empty' }];
      logins++;
      return [400, { message: 'etcdserver: authentication failed, invalid user ID or password' }];
    });
    const source = connect('etcd', port, { username: 'u', password: 'p' });
    expect([await reasonOf(source), await reasonOf(source), logins]).toEqual(['unauthorized', 'unauthorized', 1]);
  });

  test('can write canaries where only root may read the status', async () => {
    const port = await serveJson(({ url }) =>
      url === '/v3/kv/range' ? [200, { header }] : [403, { message: 'etcdserver: permission denied' }],
    );
    expect(await connect('etcd', port, {}, 'ttl').state()).toEqual({ writer: true, group: '1' });
  });
});

describe('Vault', () => {
  test.each([473, 474, 530])('takes HTTP %i for a standby', async (status) => {
    const port = await serveJson(() => [status, { sealed: false, standby: true }]);
    expect(await connect('vault', port).claim()).toMatchObject({ leader: false });
  });

  test("does not take a proxy's 503 for a sealed node", async () => {
    expect(await reasonOf(connect('vault', await serveJson(() => [503, { error: 'no backend' }])))).toBe('malformed');
  });

  test.each([
    [429, 'status'],
    [502, 'status'],
    [404, { leader: true, address: expect.any(String) }],
  ])('reads an active node whose /sys/leader answers %i as %j', async (status, expected) => {
    const active = { sealed: false, standby: false };
    const port = await serveJson(({ url }) => (url === '/v1/sys/health' ? [200, active] : [status, { errors: [] }]));
    expect(await reasonOf(connect('vault', port))).toEqual(expected);
  });

  test('does not take two nodes with no active time for one', async () => {
    const body = { sealed: false, standby: false, active_time: '0001-01-01T00:00:00Z' };
    const claim = await connect('vault', await serveJson(() => [200, body])).claim();
    expect(claim).toMatchObject({ leader: true, identity: undefined, address: expect.stringContaining('127.0.0.1') });
  });
});

describe('ZooKeeper', () => {
  test('gives a standalone server no identity, since its address can be another server on another host', async () => {
    const port = await serveBytes('Zxid: 0x2\nMode: standalone\n');
    const { identity, address } = await connect('zookeeper', port).claim();
    expect([identity, address]).toEqual([undefined, `127.0.0.1 ${port}`]);
  });

  test.each(['observer', 'read-only'])('reads the mode %s as no leader, with no term', async (mode) => {
    const port = await serveBytes(`Zxid: 0x500000002\nMode: ${mode}\n`);
    expect(await connect('zookeeper', port).claim()).toMatchObject({ leader: false, term: undefined });
  });

  test.each([
    ['unauthorized', 'srvr is not executed because it is not in the whitelist.\n'],
    ['malformed', 'Zxid: 0x500000002\nMode: lead'],
    ['reset', ''],
    ['too_large', 'x'.repeat(2 ** 21)],
  ])('fails as %s', async (reason, reply) => {
    expect(await reasonOf(connect('zookeeper', await serveBytes(reply)))).toBe(reason);
  });
});

test('a MongoDB URL with several hosts is not followed', async () => {
  expect(await reasonOf(connect('mongodb', 0, { url: 'mongodb://127.0.0.1,127.0.0.1:1' }))).toBe('not_member');
});

describe('a MongoDB reply', () => {
  /** Answers each command with a `hello` that is padded by what `padding` gives for the command's bytes. */
  const serveHello = (padding) =>
    listen(
      createServer((socket) =>
        socket
          .on('error', () => {})
          .on('data', (request) => {
            const hello = { ok: 1, isWritablePrimary: true, minWireVersion: 0, maxWireVersion: 21 };
            const body = BSON.serialize({ ...hello, pad: 'x'.repeat(padding(request)) });
            // An OP_MSG: its length, its id, the request's id and the opcode, then no flags and one body section.
            const head = Buffer.alloc(21);
            for (const [i, word] of [21 + body.length, 1, request.readInt32LE(4), 2013].entries())
              head.writeInt32LE(word, 4 * i);
            socket.write(Buffer.concat([head, body]));
          }),
      ),
    );
  const isHandshake = (request) => request.includes('skewwatch');

  test.each([true, false])('that is huge is refused (in the handshake: %s)', async (handshake) => {
    const port = await serveHello((request) => (isHandshake(request) === handshake ? 2 ** 21 : 0));
    expect(await reasonOf(connect('mongodb', port))).toBe('too_large');
  });

  test('is not counted with those before it', async () => {
    const source = connect('mongodb', await serveHello(() => 2 ** 19));
    for (let i = 0; i < 3; i++) expect(await source.claim()).toMatchObject({ leader: true });
  });
});

describe.each(['etcd', 'zookeeper', 'consul', 'vault', 'mongodb'])('a member of kind %s', (kind) => {
  test('is unknown if nothing listens', async () => {
    expect(await reasonOf(connect(kind, await freePort()))).toBe('refused');
  });

  test('is unknown if another program answers', async () => {
    const port = await serveBytes('HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}');
    expect(await reasonOf(connect(kind, port))).toBe(kind === 'mongodb' ? 'reset' : 'malformed');
  });

  test('gives up on a hung server when it is closed', async () => {
    const server = createServer((socket) => socket.on('error', () => {}).once('data', () => source.close()));
    const source = connect(kind, await listen(server));
    await expect(source.claim()).rejects.toThrow();
  });
});

describe.each([
  ['etcd', 'http', '500 ms'],
  ['mongodb', 'mongodb', '60 s'],
])('a TTL store of kind %s', (kind, scheme, slack) => {
  const store = { name: 's', kind, members: [{ name: 'a', url: `${scheme}://127.0.0.1` }] };
  const faultOf = (config) => ttlSchema.safeParse(config).error?.issues[0].message;

  test('needs a canary', () => {
    expect(faultOf(store)).toContain('canary: {}');
    expect(faultOf({ ...store, canary: {} })).toBeUndefined();
  });

  test('cannot promise never to be late', () => {
    expect(faultOf({ ...store, canary: {}, contract: { max_late: '0s' } })).toContain(`at least ${slack}`);
  });
});
