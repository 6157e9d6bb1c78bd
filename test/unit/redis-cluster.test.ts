import { createServer } from 'node:net';
import { afterAll, expect, test, vi } from 'vitest';
import { anchorSlot, hashTagFor, parseShard } from '../../src/systems/redis/cluster.ts';
import { kindOf } from '../../src/systems/table.ts';
import { listen, stopAll } from '../rig/processes.ts';

// Vitest unwraps a CommonJS default export, and Node does not.
vi.mock('@redis/client/dist/lib/RESP/encoder.js', async (original) => ({ default: await original() }));

afterAll(stopAll);

const primary = (slots) => parseShard(`p 10.0.0.1:6379@16379 myself,master - 0 0 1 connected ${slots}\n`);

test.each([
  ['0-5460', 0],
  ['5461-10922', 8192],
  ['10923-16383', 12288],
  ['7 9-11', 10],
  ['8192-8200 [8192->-other]', 8200],
  ['100 [0-<-other]', 100],
  ['', undefined],
])('a shard with the slots "%s" is named for %s', (slots, anchor) => {
  expect(anchorSlot(primary(slots))).toBe(anchor);
});

test("a replica is in its primary's shard", () => {
  const shard = parseShard(
    'x :1@2 master - 0 0 1 connected 0-99\np :1@2 master - 0 0 2 connected 100-200\nr :1@2 myself,slave p 0 0 2 connected\n',
  );
  expect([shard.primaryId, anchorSlot(shard)]).toEqual(['p', 128]);
});

test('a hash tag is found for a shard of one slot, and none for a shard of none', () => {
  // CLUSTER KEYSLOT 1 answers 9842.
  expect(hashTagFor(primary('9842'))).toBe('{1}');
  expect(hashTagFor(primary(''))).toBeUndefined();
});

const LOADING_REPLICA = {
  state: 'fail',
  nodes: 'p :1@2 master - 0 0 2 connected 0-99\nr :1@2 myself,slave p 0 0 2 connected',
};
const REPLICA = { ...LOADING_REPLICA, state: 'ok' };
const CUT_OFF_PRIMARY = { state: 'fail', nodes: 'r :1@2 myself,master - 0 0 1 connected 0-99' };
const PRIMARY = { ...CUT_OFF_PRIMARY, state: 'ok' };

// The real server passes from one state to the next too quickly for a test to put a command on either side.
test.each([
  ['a primary', [PRIMARY, PRIMARY], true],
  ['a replica that has just loaded its data', [REPLICA, REPLICA], false],
  ['a replica that ends its loading during the probe', [LOADING_REPLICA, REPLICA], false],
  ['a cut-off primary that rejoins as a replica during the probe', [CUT_OFF_PRIMARY, REPLICA], false],
])('INFO says master on %s', async (_, states, leader) => {
  const views = [...states];
  function replyTo(command) {
    if (!command.includes('CLUSTER')) return 'role:master\r\ncluster_enabled:1\r\n';
    const { state, nodes } = views.shift();
    return command.includes('NODES') ? nodes : `cluster_state:${state}\r\n`;
  }
  const bulk = (text) => `$${text.length}\r\n${text}\r\n`;
  const port = await listen(createServer((socket) => socket.on('data', (data) => socket.write(bulk(replyTo(data))))));
  const member = kindOf('election', 'redis').connect({ name: 'r', url: `redis://127.0.0.1:${port}` });
  expect(await member.claim().finally(() => member.close())).toMatchObject({ leader, writable: leader });
});
