import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { ObservationReader } from '../../src/systems/ntpd-rs/observation.ts';
import { daemonsFor } from '../../src/systems/time-daemons.ts';
import { onStop, scratchFolder, stopAll } from '../rig/processes.ts';

const NOW = 1_800_000_000;
const UNKNOWN = 2_147_483_648.5;
const system = { stratum: 4, reference_id: 0xc0000201, leap_indicator: 'Leap61', root_delay: 0, root_variance_base: 4 };

const server = (address, offset, age, now = NOW) => ({
  address,
  offset,
  uncertainty: 0.001,
  delay: 0.004,
  remote_delay: 0.002,
  remote_uncertainty: 0.005,
  last_update: { timestamp: ((now + 2_208_988_800 - age) % 2 ** 32) * 2 ** 32 },
  unanswered_polls: 0,
});
/** A server that answers, but whose samples ntpd-rs has thrown away after a step. */
const reset = (address) => ({ ...server(address, 0, 0), uncertainty: UNKNOWN, last_update: { timestamp: 0 } });
const reply = (...sources) => Buffer.concat([Buffer.alloc(8), Buffer.from(JSON.stringify({ system, sources }))]);
const read = (...sources) => new ObservationReader().read(reply(...sources), NOW);

afterEach(stopAll);

it('takes the newest sample of the majority, and passes over a server that cannot be read', () => {
  const silent = { ...server('d', 9, 500), unanswered_polls: 8 };
  expect(read(server('a', 0.5, 30), server('b', 0.501, 20), server('c', 9, 1), silent, { address: 7 })).toMatchObject({
    facts: { leap: 1, reference: '192.0.2.1', rootDispersion: 2 },
    measurement: { offset: 0.501, error: expect.closeTo(0.01, 9), age: 20 },
    peers: ['combined', 'combined', 'falseticker', 'unusable'].map((state) => ({ state })),
  });
});

it('does not follow a wrong server while the others have no sample', () => {
  expect(read(reset('a'), reset('b'), server('c', 9, 1)).measurement).toBe('unsynchronised');
});

it('does not take a sample from before a step for a new one', () => {
  const reader = new ObservationReader();
  const measure = (...sources) => reader.read(reply(...sources), NOW).measurement;
  const [a, b] = [server('a', 0, 30), server('b', 0, 20)];
  const before = measure(a, b, server('c', 0, 10));
  expect(measure(a, b, reset('c'))).toEqual(before);
  expect(measure(a, b, server('c', 60, 2))).toEqual(before);
  expect(measure(server('a', 60, 1), b, server('c', 60, 2))).toMatchObject({ offset: 60, age: 1 });
});

it('reads ages across the end of an era', () => {
  const now = 2 ** 32 - 2_208_988_800 + 5;
  expect(new ObservationReader().read(reply(server('a', 0, 20, now)), now).measurement.age).toBe(20);
});

it.each(['ntpd-rs://observe', 'ntpd-rs://127.0.0.1:123', `ntpd-rs:///${'x'.repeat(107)}`])('refuses %s', (setting) => {
  expect(daemonsFor(setting)).toBeUndefined();
});

it.each([
  ['not_found', undefined],
  ['timeout', () => {}],
  ['malformed', (socket) => socket.end(reply().subarray(0, 30))],
  ['too_large', (socket) => socket.on('error', () => {}).end(Buffer.alloc(2 ** 21))],
])('fails with %s on a named socket', async (reason, answer) => {
  const path = join(scratchFolder(), 'observe');
  if (answer) {
    const listener = createServer(answer).listen(path);
    onStop(() => listener.close());
    await once(listener, 'listening');
  }
  const [{ ask }] = daemonsFor(`ntpd-rs://${path}`);
  await expect(ask({ wall: () => NOW }, new AbortController().signal)).rejects.toMatchObject({ reason });
});
