import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Clock, Duration } from '../../core/time.ts';

/** Steps in the first minutes after a boot raise no alert, so the simulated hosts have been up for over a day. */
const BOOTED_AGO: Duration = 86_400;
const NTP_ERA = 2_208_988_800;

/** One host's clocks: an uptime of its own that runs in real time, and a wall clock that can be set without touching the machine's. */
export class SimulatedClock implements Clock {
  readonly epoch = `demo-${randomBytes(3).toString('hex')}`;
  readonly #bootedAgo = BOOTED_AGO * (1 + Math.random());
  ahead: Duration;

  constructor(ahead: Duration = 0) {
    this.ahead = ahead;
  }

  now = (): number => this.#bootedAgo + performance.now() / 1000;

  wall = (): number => (performance.timeOrigin + performance.now()) / 1000 + this.ahead;
}

/** Serves on a free loopback port for as long as the process lives. Returns the URL. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** An NTP server that tells the true time (RFC 5905, section 7.3). Returns its address. */
export async function serveTime(): Promise<string> {
  const truth = new SimulatedClock();
  const socket = createSocket('udp4', (request, { port, address }) => {
    if (request.length < 48) return;
    // Version 4, server; stratum 1; precise to a microsecond.
    const reply = Buffer.concat([Buffer.from([0x24, 1, 4, -20]), Buffer.alloc(8), Buffer.from('DEMO')], 48);
    request.copy(reply, 24, 40, 48);
    const timestamp = BigInt.asUintN(64, BigInt(Math.round((truth.wall() + NTP_ERA) * 2 ** 32)));
    for (const field of [16, 32, 40]) reply.writeBigUInt64BE(timestamp, field);
    socket.send(reply, port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${socket.address().port}`;
}
