import type { Socket } from 'node:dgram';
import { CLOCK, type Libc } from './libc.ts';

/** socket(7): when the last packet that was read had arrived. The first call turns the stamping on. */
const SIOCGSTAMPNS = 0x8907;
const NO_SOCKET = -1;

/** A connected socket's way past the event loop, whose delays would otherwise count as the network's. */
export interface DirectSocket {
  /** Returns the wall clock just before the packet left, or undefined if it did not. */
  send(packet: Buffer): number | undefined;
  /** Unix seconds, by the kernel's clock. */
  arrival(): number | undefined;
}

export function directSockets(libc: Libc): (socket: Socket) => DirectSocket | undefined {
  const ioctl = libc.bind('int ioctl(int, unsigned long, void *)');
  const send = libc.bind('long send(int, void *, size_t, int)');
  const stamp = new BigInt64Array(2);
  return (socket) => {
    const fd = descriptorOf(socket);
    if (fd === undefined) return undefined;
    const arrival = () =>
      ioctl(fd, SIOCGSTAMPNS, stamp) === 0 ? Number(stamp[0]) + Number(stamp[1]) / 1e9 : undefined;
    arrival();
    function timedSend(packet: Buffer, to: number) {
      const sent = libc.seconds(CLOCK.realtime);
      return send(to, packet, packet.length, 0) === packet.length ? sent : undefined;
    }
    // The dry run fails at once. It brings the code into the caches, which would else be counted as outward delay.
    return { send: (packet) => timedSend(packet, NO_SOCKET) ?? timedSend(packet, fd), arrival };
  };
}

/** Node has no public way to a socket's descriptor, and `_handle` prints a deprecation warning. */
function descriptorOf(socket: Socket): number | undefined {
  const state = Object.getOwnPropertySymbols(socket).find((symbol) => symbol.description === 'state symbol');
  return state && (socket as unknown as Record<symbol, { handle?: { fd?: number } }>)[state]?.handle?.fd;
}
