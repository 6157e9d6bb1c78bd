import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { loadLibc } from '../../src/systems/kernel/libc.ts';
import { directSockets } from '../../src/systems/kernel/packet-times.ts';

// Each of these is a place where no public interface does the job. The reason stands beside the code.

test("a UDP socket's descriptor can be had, so that the kernel stamps NTP replies", async () => {
  await using socket = createSocket('udp4');
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  socket.connect(socket.address().port, '127.0.0.1');
  await once(socket, 'connect');
  const sent = directSockets(await loadLibc())(socket).send(Buffer.from('ping'));
  const [packet] = await once(socket, 'message');
  expect([`${packet}`, sent]).toEqual(['ping', expect.closeTo(Date.now() / 1000, -2)]);
});

test("@redis/client's codec is where we look for it", () => {
  const script = `
    import { Decoder } from '@redis/client/dist/lib/RESP/decoder.js';
    import encoder from '@redis/client/dist/lib/RESP/encoder.js';
    const decoder = new Decoder({ onReply: (reply) => console.log(reply.join()), getTypeMapping: () => ({}) });
    decoder.write(Buffer.from(encoder.default(['GET', 'key']).join('')));`;
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' })).toBe('GET,key\n');
});
