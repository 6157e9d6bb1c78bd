import { createServer } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { kindOf } from '../../src/systems/table.ts';
import { listen, stopAll } from '../rig/processes.ts';

// The states that the real Patroni of test/e2e passes through too quickly to be asked in, and version 4's words.

afterAll(stopAll);

async function claim(status, body, settings = {}) {
  const port = await listen(createServer((_, response) => response.writeHead(status).end(JSON.stringify(body))));
  const member = kindOf('election', 'patroni').connect({ name: 'a', url: `http://127.0.0.1:${port}`, ...settings });
  return member.claim().finally(() => member.close());
}

const patroni = { version: '4.0.7', scope: 'orders', name: 'db-1' };
const running = { state: 'running', postmaster_start_time: '2027-01-02 18:08:31.534909+00:00', timeline: 3, patroni };
const primary = { ...running, role: 'primary', xlog: { location: 9437280 } };
const replica = { ...running, role: 'replica', xlog: { replayed_location: 5, replayed_timestamp: null } };

test.each([
  ['a primary', 200, primary, { leader: true, writable: true, term: 3, position: 9437280, aliases: ['db-1'] }],
  ['a primary without the lock', 503, primary, { leader: false, writable: true }],
  ['a winner that is not yet promoted', 200, replica, { leader: true, writable: false, term: undefined }],
  ['a primary that cannot be queried', 503, { state: 'unknown', role: 'primary', patroni }, { writable: undefined }],
  ['a stopped primary', 503, { state: 'stopped', role: 'primary', patroni }, { writable: false, identity: undefined }],
  ['a restarting leader', 200, { state: 'restarting', role: 'primary', patroni }, { identity: 'db-1 down' }],
])('%s', async (_, status, body, expected) => {
  expect(await claim(status, body)).toMatchObject(expected);
});

test('two primaries with one name are two servers', async () => {
  const twin = { ...primary, postmaster_start_time: '2027-01-02 18:08:40.035469+00:00' };
  expect((await claim(200, twin)).identity).not.toBe((await claim(200, primary)).identity);
});

test.each([
  ["a load balancer's 503", 503, { message: 'no backend' }, {}, 'malformed'],
  ['a refusal', 403, primary, {}, 'unauthorized'],
  ['a Citus member with no data', 503, { state: 'stopped', patroni }, { citus: true }, 'unavailable'],
])('%s is unknown, not a follower', async (_, status, body, settings, reason) => {
  await expect(claim(status, body, settings)).rejects.toMatchObject({ reason });
});
