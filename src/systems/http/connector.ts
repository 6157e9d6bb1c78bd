import type { Socket } from 'node:net';
import type { buildConnector } from 'undici';
import type { TlsOptions } from '../access.ts';
import { lookup } from '../resolver.ts';

/** Every socket reads into this. A new buffer for each read would cost more than all else in reading a large reply. */
const shared = Buffer.allocUnsafeSlow(256 * 1024);
/** Buffers under 4 KiB come from Node's pool. */
const COPIED_BYTES = 4000;

/** Opens the sockets of one undici client, and hands it their bytes. */
export class Connector {
  /** A body is handed over in the shared buffer. Anything else is copied, since undici keeps pieces of the headers. */
  inBody = false;
  /** The IP address of the latest connection's other end. */
  peer?: string;
  #socket?: Socket;
  readonly #open: buildConnector.connector;

  constructor(build: typeof buildConnector, tls: TlsOptions) {
    const onread = { buffer: shared, callback: (length: number) => this.#onRead(length) };
    this.#open = build({ ...tls, lookup, onread, allowH2: false, maxCachedSessions: 0 } as buildConnector.BuildOptions);
  }

  readonly connect: buildConnector.connector = (options, done) => {
    this.inBody = false;
    // undici returns the socket, though its types do not say so.
    this.#socket = this.#open(options, (...result) => {
      this.peer = result[1]?.remoteAddress;
      done(...result);
    }) as unknown as Socket;
  };

  /** undici would leave a socket that is still connecting to its own time limit. */
  close(): void {
    this.#socket?.destroy();
  }

  #onRead(length: number): boolean {
    let at = 0;
    for (; at < length && !this.inBody; at += COPIED_BYTES)
      this.#handOver(Buffer.from(shared.subarray(at, Math.min(length, at + COPIED_BYTES))));
    if (at < length) this.#handOver(shared.subarray(at, length));
    return true;
  }

  #handOver(piece: Buffer): void {
    const socket = this.#socket;
    if (!socket || socket.destroyed) return;
    socket.push(piece);
    // This makes undici read now, before the buffer is used again. If it does not, it gets a copy later.
    socket.emit('readable');
    if (socket.readableLength > 0 && piece.buffer === shared.buffer) socket.unshift(Buffer.from(socket.read()));
  }
}
