import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { formatDuration } from '../../core/duration.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { resolveHost } from '../resolver.ts';
import type { HostPort } from './address.ts';

/**
 * Runs `talk` on a fresh socket. It has a new random port, and being connected it hears from that peer alone.
 * The signal closes it.
 */
export async function withUdp<T>(
  { host, port }: HostPort,
  signal: AbortSignal,
  talk: (socket: Socket) => Promise<T>,
): Promise<T> {
  const [peer] = await resolveHost(host);
  signal.throwIfAborted();
  const socket = createSocket(peer?.family === 6 ? 'udp6' : 'udp4');
  // An ICMP error can come while no request waits for it.
  socket.on('error', () => {});
  let open = true;
  const close = () => {
    if (open) socket.close();
    open = false;
  };
  signal.addEventListener('abort', close);
  try {
    socket.connect(port, peer?.address);
    await once(socket, 'connect', { signal });
    return await talk(socket);
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}

/**
 * Waits for the packet that `read` makes a value of. `read` returns undefined to wait for more, and throws to fail.
 * It returns a ProbeError for a packet that does not answer our request: anyone can send one, so the wait goes on,
 * and that error is given only if nothing better comes.
 */
export function reply<T>(
  socket: Socket,
  timeout: Duration,
  read: (packet: Buffer) => T | ProbeError | undefined,
): Promise<T> {
  let stray: ProbeError | undefined;
  let stopListening = () => {};
  return new Promise<T>((resolve, reject) => {
    const onMessage = (packet: Buffer) => {
      try {
        const value = read(packet);
        if (value instanceof ProbeError) stray = value;
        else if (value !== undefined) resolve(value);
      } catch (error) {
        reject(error);
      }
    };
    const silence = `no answer within ${formatDuration(timeout)}; check the server, its access rules and the firewall`;
    const giveUp = () => reject(stray ?? new ProbeError('timeout', silence));
    // After a stall of ours the answer may already wait in the socket: let the event loop read it first.
    const timer = setTimeout(() => setImmediate(giveUp), timeout * 1000);
    socket.on('message', onMessage).on('error', reject).on('close', giveUp);
    stopListening = () => {
      clearTimeout(timer);
      socket.off('message', onMessage).off('error', reject).off('close', giveUp);
    };
  }).finally(() => stopListening());
}
