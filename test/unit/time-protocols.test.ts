import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import * as fc from 'fast-check';
import { afterEach, describe, expect, it } from 'vitest';
import { watchServer } from '../../src/clock/server-source.ts';
import { createLog } from '../../src/core/log.ts';
import { ProbeError } from '../../src/core/probe.ts';
import { Scheduler } from '../../src/core/scheduler.ts';
import * as chrony from '../../src/systems/chrony/protocol.ts';
import { systemClock } from '../../src/systems/kernel/clock.ts';
import { loadLibc } from '../../src/systems/kernel/libc.ts';
import { directSockets } from '../../src/systems/kernel/packet-times.ts';
import { kernelStateReader } from '../../src/systems/kernel/timex.ts';
import { NtpClient } from '../../src/systems/ntp/client.ts';
import { parseReply } from '../../src/systems/ntp/packet.ts';
import { readPeers } from '../../src/systems/ntp/peers.ts';
import * as ntpd from '../../src/systems/ntpd/protocol.ts';
import { parseProperties } from '../../src/systems/timesyncd/properties.ts';
import { onStop, stopAll } from '../rig/processes.ts';

const seeded = { seed: 4, numRuns: 3000 };
const NOW = 1_800_000_000;
const nonce = Buffer.from('8 random');

/** The value, or the reason for which there is none. Any error but our own is a crash. */
function outcome(parse) {
  try {
    const value = parse();
    return value instanceof ProbeError ? value.reason : value;
  } catch (error) {
    if (error instanceof ProbeError) return error.reason;
    throw error;
  }
}

/** A good packet with a few bytes changed and perhaps cut short, or plain noise. */
const damaged = (good) =>
  fc.oneof(
    { weight: 1, arbitrary: fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from(bytes)) },
    {
      weight: 9,
      arbitrary: fc
        .tuple(fc.array(fc.tuple(fc.nat(good.length - 1), fc.nat(255)), { maxLength: 4 }), fc.nat(good.length * 5))
        .map(([changes, length]) => Object.assign(Buffer.from(good), Object.fromEntries(changes)).subarray(0, length)),
    },
  );

function expectSound({ offset, error }) {
  expect(Number.isFinite(offset) && Number.isFinite(error) && error >= 0).toBe(true);
}

function ntpReply({ time = NOW, held = 0, origin = nonce, flags = 0x24, stratum = 2, id = 'GPS', ...rest } = {}) {
  const packet = Buffer.alloc(48);
  const stamp = (offset, unix) =>
    packet.writeBigUInt64BE(BigInt.asUintN(64, BigInt(Math.round(unix * 2 ** 32)) + (2_208_988_800n << 32n)), offset);
  packet.set([flags, stratum, 6, -20]);
  packet.writeUInt32BE((rest.dispersion ?? 0) * 65_536, 8);
  packet.write(id, 12);
  stamp(16, time - (rest.referenceAge ?? 10));
  origin.copy(packet, 24);
  stamp(32, time);
  stamp(40, time + held);
  return packet;
}

describe('an NTP reply', () => {
  const parse = (packet, sent = NOW) =>
    outcome(() => parseReply(packet, { nonce, sent, received: sent + 0.5, grain: 0 }));

  it('gives reference minus local, within half the delay', () => {
    expect(parse(ntpReply({ time: NOW + 3.125, held: 0.25, flags: 0x64, stratum: 1, dispersion: 1 }))).toMatchObject({
      offset: 3,
      delay: 0.25,
      error: expect.closeTo(1.125, 5),
      leap: 1,
      reference: 'GPS',
    });
  });

  it.each([
    ['across the end of era 0', 2_085_978_490, 2_085_978_500],
    ['in 2050, by a host that woke in 1970', 5, 2_524_608_000],
    ['from a server that woke in 1970', NOW, 100],
  ])('is read %s', (_, local, time) => {
    expect(parse(ntpReply({ time: time + 0.25 }), local).offset).toBe(time - local);
  });

  it.each([
    [{ origin: Buffer.alloc(8), stratum: 0, id: 'DENY' }, 'origin'],
    [{ flags: 0x23 }, 'malformed'],
    [{ flags: 0x3c }, 'malformed'],
    [{ held: 2 }, 'malformed'],
    [{ held: -2 }, 'malformed'],
    [{ flags: 0xe4 }, 'unsynchronised'],
    [{ stratum: 16 }, 'unsynchronised'],
    [{ stratum: 0, id: 'INIT' }, 'unsynchronised'],
    [{ dispersion: 17 }, 'unsynchronised'],
    [{ referenceAge: 200_000 }, 'unsynchronised'],
    [{ flags: 0xe4, stratum: 0, id: 'RATE' }, 'kiss_rate'],
    [{ flags: 0xe4, stratum: 0, id: 'RSTR' }, 'kiss_deny'],
  ])('with %j gives no offset, but %s', (fields, reason) => {
    expect(parse(ntpReply(fields))).toBe(reason);
  });

  it('survives fuzzing, and gives an offset only if it is whole and ours', async () => {
    await fc.assert(
      fc.property(damaged(ntpReply()), (packet) => {
        const report = parse(packet);
        if (typeof report === 'string') return;
        expectSound(report);
        expect([packet.length, packet[0] & 7, packet.subarray(24, 32)]).toEqual([48, 4, nonce]);
        expect(packet[0] >> 6 < 3 && packet[1] >= 1 && packet[1] <= 15).toBe(true);
      }),
      seeded,
    );
  });
});

describe('the NTP client', () => {
  afterEach(stopAll);

  /** A server for the replies that a real one will not give. `answer` returns the packets to send. */
  async function fakeServer(answer) {
    const socket = createSocket('udp4');
    const requests = [];
    socket.on('message', (request, { port }) => {
      requests.push(request);
      const fields = { origin: request.subarray(40), time: Date.now() / 1000 };
      for (const packet of answer(fields)) socket.send(packet, port, '127.0.0.1');
    });
    await once(socket.bind(0, '127.0.0.1'), 'listening');
    onStop(() => socket.close());
    return { port: socket.address().port, requests };
  }

  async function clientOf({ port }, options = {}) {
    const settings = { clock: await systemClock(), grain: 0.001, eagerLookup: true, ...options };
    const client = new NtpClient({ host: '127.0.0.1', port }, settings);
    return () => client.ask(new AbortController().signal).catch((error) => error.reason ?? error.code);
  }

  it('sends nothing but a fresh random number, and waits past a forged kiss', async () => {
    const server = await fakeServer((fields) => [ntpReply({ stratum: 0, id: 'DENY' }), ntpReply(fields)]);
    const ask = await clientOf(server);
    expect([await ask(), await ask()]).toMatchObject([{ stratum: 2 }, { stratum: 2 }]);
    const [first, second] = server.requests;
    expect(first.toString('hex', 0, 40)).toBe('23'.padEnd(80, '0'));
    expect(first).not.toEqual(second);
  });

  it('never asks again after DENY', async () => {
    const server = await fakeServer((fields) => [ntpReply({ ...fields, stratum: 0, id: 'DENY' })]);
    const ask = await clientOf(server);
    expect([await ask(), await ask(), server.requests.length]).toEqual(['kiss_deny', 'kiss_deny', 1]);
  });

  it('tries the next address, and looks the name up again when all have failed', async () => {
    const server = await fakeServer((fields) => [ntpReply(fields)]);
    const answers = [['127.0.0.2', '127.0.0.3'], ['127.0.0.1']];
    const ask = await clientOf(server, { resolve: async () => answers.shift() });
    expect([await ask(), await ask(), answers.length]).toEqual([expect.any(String), expect.any(String), 1]);
    expect(await ask()).toMatchObject({ stratum: 2 });
  });

  it('goes on with the address that it knows while DNS is silent', async () => {
    const server = await fakeServer((fields) => [ntpReply(fields)]);
    const answers = [['127.0.0.1'], new Promise(() => {})];
    let now = 0;
    const clock = { now: () => now, wall: () => Date.now() / 1000 };
    const ask = await clientOf(server, { clock, resolve: async () => answers.shift() });
    await ask();
    now = 3600;
    expect([await ask(), answers.length]).toMatchObject([{ stratum: 2 }, 0]);
  });

  it.runIf(process.platform === 'linux')('does not count a busy event loop as delay', async () => {
    const server = await fakeServer(function* (fields) {
      yield ntpReply(fields);
      // Node sends on the next tick.
      process.nextTick(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000));
    });
    const ask = await clientOf(server, { direct: directSockets(await loadLibc()) });
    await expect.poll(async () => (await ask()).delay, { timeout: 30_000 }).toBeLessThan(0.5);
  });

  it('drops an exchange that spans a step', async () => {
    let steps = 0;
    const { port } = await fakeServer((fields) => {
      steps++;
      return [ntpReply(fields)];
    });
    const clock = await systemClock();
    const check = () => ({ at: clock.now(), steps, moved: 0, crept: 0, doubt: 0 });
    const scheduler = new Scheduler({ clock, log: createLog('silent'), emit() {} });
    const source = watchServer(`127.0.0.1:${port}`, 64, { clock, grain: 0.001, scheduler, check, onJump() {} });
    onStop(source.stop);
    await expect.poll(() => source.view(check()).measurement).toBe('clock_step');
  });
});

describe("chronyd's replies", () => {
  function replyTo(command) {
    const packet = Buffer.alloc(command.bytes);
    packet.set([6, 2, 0, 0, 0, command.request, 0, command.reply]);
    packet.writeUInt32BE(77, 16);
    return packet;
  }

  it('have floats of their own', () => {
    const read = (hex) => chrony.readFloat(Buffer.from(hex, 'hex'), 0);
    expect(['df192db7', '16821f69'].map(read)).toEqual([-3.4395072816550964e-6, 520.4907836914062]);
  });

  it.each([
    ['tracking', chrony.parseTracking],
    ['source', chrony.parseSource],
    ['sourceCount', chrony.parseSourceCount],
  ])('to %s survive fuzzing', async (name, parse) => {
    const command = chrony.COMMANDS[name];
    const good = replyTo(command);
    await fc.assert(
      fc.property(damaged(good), (packet) => {
        const checked = outcome(() => chrony.checkReply(packet, command, 77));
        if (typeof checked === 'string') return;
        expect([packet.length, packet.subarray(6, 10), packet[19]]).toEqual([good.length, good.subarray(6, 10), 77]);
        const { measurement } = outcome(() => parse(checked, NOW));
        if (typeof measurement === 'object') expectSound(measurement);
      }),
      seeded,
    );
  });
});

describe("ntpd's replies", () => {
  const system = Buffer.from(
    'leap=0, stratum=4, rootdelay=2.000, rootdisp=5062.500,\r\nrefid=192.0.2.1, reftime=0xfffffffe.767db648, peer=17767,\r\n' +
      'offset=-5000.000, frequency=12.5, sys_jitter=0.1, clock=0x00000001.15abee48, version="ntpd, offset=1"\r\n\0',
  );
  const peer = Buffer.from('srcadr=192.0.2.1, stratum=3, reach=0x7f, offset=1.5\r\n');
  function fragment(from, to) {
    const header = Buffer.from([0x16, to < system.length ? 0xa2 : 0x82, 0, 9, 0, 0, 0, 0, 0, from, 0, to - from]);
    return Buffer.concat([header, system.subarray(from, to), Buffer.alloc(3)]);
  }
  const fragments = [fragment(0, 60), fragment(60, 120), fragment(120, system.length)];

  it('are put together in any order, and read in milliseconds', () => {
    const [a, b, c] = fragments;
    const results = [c, a, a, b].map(ntpd.reassembler(2, 9));
    expect(results).toEqual([undefined, undefined, undefined, system]);
    expect(ntpd.parseSystem(system)).toMatchObject({
      frequency: 12.5e-6,
      measurement: { offset: -5, error: expect.closeTo(0.0635, 9), age: 3 },
    });
  });

  it('give no offset with a field missing or garbled, or from the local clock', () => {
    const withText = (from, to) => outcome(() => ntpd.parseSystem(Buffer.from(system.toString().replace(from, to))));
    for (const value of ['', 'NaN', '1e999', '0x10', '--1']) expect(withText('-5000.000', value)).toBe('malformed');
    expect(withText('192.0.2.1', 'LOCL').measurement).toBe('local_clock');
    expect(withText('leap=0', 'leap=3').measurement).toBe('unsynchronised');
  });

  it('leave out a peer that has no address or cannot be read, and then do not say that all are silent', async () => {
    const read = (...texts) => readPeers(texts, async (text) => ntpd.parsePeer(Buffer.from(text), 'candidate'));
    const [pool, odd, silent] = [
      'srchost="pool.example", reach=0x0',
      'srcadr=192.0.2.2',
      'srcadr=192.0.2.3, reach=0x0',
    ];
    expect(await read(pool, odd, peer)).toMatchObject([{ name: '192.0.2.1' }]);
    expect(await read(pool, silent)).toMatchObject([{ name: '192.0.2.3' }]);
    expect(await read(odd, silent)).toEqual([]);
  });

  it('survive fuzzing', async () => {
    await fc.assert(
      fc.property(fc.tuple(...fragments.map(damaged)), damaged(peer), (packets, peerText) => {
        const add = ntpd.reassembler(2, 9);
        for (const payload of packets.map((packet) => outcome(() => add(packet))).filter(Buffer.isBuffer)) {
          const { measurement } = outcome(() => ntpd.parseSystem(payload));
          if (typeof measurement === 'object') expectSound(measurement);
        }
        expect(ntpd.parseAssociations(peerText)).toHaveLength(Math.floor(peerText.length / 4));
        expect(outcome(() => ntpd.parsePeer(peerText, 'selected'))?.reach ?? 0).toBeLessThan(256);
      }),
      seeded,
    );
  });
});

describe("timesyncd's properties", () => {
  const micro = (seconds) => (NOW + seconds) * 1e6;
  const message = [0, 4, 4, 3, -25, 2000, 500, [1, 2, 3, 4], micro(0), micro(5.1), micro(5.1), micro(0.2), false, 1, 0];
  const parse = (data, wall = NOW + 15.1) => {
    const properties = { NTPMessage: { data }, ServerName: { data: 'ntp.example' }, Frequency: { data: 65_536 } };
    return outcome(() => parseProperties(JSON.stringify({ data: [properties] }), wall));
  };

  it('give the offset of the last sample, unless that was a spike or there is none', () => {
    expect(parse(message).measurement).toMatchObject({
      offset: 5,
      error: expect.closeTo(0.1015, 5),
      age: expect.closeTo(10),
    });
    expect(parse(message.with(12, true)).measurement).toBe('spike');
    expect(parse(message.with(12, true), NOW + 5000).measurement).toBe('unsynchronised');
    expect(parse(message.with(13, 0)).measurement).toBe('unsynchronised');
  });

  it('survive fuzzing', async () => {
    await fc.assert(
      fc.property(fc.nat(message.length - 1), fc.jsonValue(), (index, junk) => {
        const { measurement } = parse(message.with(index, junk));
        if (typeof measurement === 'object') expectSound(measurement);
        expect(outcome(() => parseProperties(JSON.stringify(junk), NOW))).toBe('malformed');
      }),
      seeded,
    );
  });
});

describe("the kernel's own offset", () => {
  const PLL = 0x1;
  const NANO = 0x2000;

  it.each([
    [PLL, 250_000n, 0.25],
    [PLL, -250_000n, -0.25],
    [PLL | NANO, 250_000n, 0.00025],
    [PLL | NANO, -250_000n, -0.00025],
    [NANO, 0n, undefined],
  ])('with status %d and %d to correct is %s, and is only read', (status, offset, seconds) => {
    function adjtimex(timex) {
      expect(timex.some(Boolean)).toBe(false);
      timex.writeBigInt64LE(offset, 8);
      timex.writeBigInt64LE(1500n, 24);
      timex.writeInt32LE(status, 40);
      return 0;
    }
    expect(kernelStateReader({ bind: () => adjtimex })()).toMatchObject({ pllOffset: seconds, maxError: 0.0015 });
  });
});
