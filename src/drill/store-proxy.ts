import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Clock, Duration, Instant } from '../core/time.ts';

export const PROXY_HOST = '127.0.0.1';

const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };
const SILENCES_KEPT = 1000;

/** One member's way to the store. A cut holds bytes back and a heal delivers them, as TCP does across a partition. */
export class StoreProxy {
  port = 0;
  /** When a byte last passed, either way. Absent if none has since the last reset. */
  lastTraffic?: Instant;
  /** The code of the last failure to reach the store. */
  failure?: string;
  readonly #server = createServer(SOCKET_OPTIONS, (client) => this.#accept(client));
  readonly #sockets = new Set<Socket>();
  /** What waits for the heal. Absent while there is no cut. */
  #held?: (() => void)[];
  #silences: Duration[] = [];
  readonly #store: { host: string; port: number };
  readonly #clock: Clock;

  constructor(store: { host: string; port: number }, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(0, PROXY_HOST), 'listening');
    this.port = (this.#server.address() as AddressInfo).port;
  }

  cut(): void {
    this.#held ??= [];
  }

  heal(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const deliver of held) deliver();
  }

  /** Ends every connection, and drops what a cut has held back. */
  reset(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#held &&= [];
    this.lastTraffic = undefined;
  }

  close(): void {
    this.reset();
    this.#server.close();
  }

  /**
   * The usual silence between the member's exchanges with the store, over the last `span`. For a leader that does
   * nothing else, it is the time between renewals. It is a median by time, so bursts and one stall do not move it.
   */
  usualSilence(span: Duration): Duration {
    const recent: Duration[] = [];
    let total = 0;
    for (const silence of this.#silences.toReversed()) {
      if (total + silence > span) break;
      total += silence;
      recent.push(silence);
    }
    let covered = 0;
    for (const silence of recent.sort((a, b) => a - b)) {
      covered += silence;
      if (covered >= total / 2) return silence;
    }
    return 0;
  }

  #whenOpen(deliver: () => void): void {
    if (this.#held) this.#held.push(deliver);
    else deliver();
  }

  #accept(client: Socket): void {
    this.#track(client);
    this.#whenOpen(() => {
      if (client.destroyed) return;
      const store = this.#track(connect({ ...this.#store, ...SOCKET_OPTIONS }));
      const noteFailure = ({ code }: NodeJS.ErrnoException) => {
        this.failure = code;
      };
      store.once('error', noteFailure).once('connect', () => {
        this.failure = undefined;
        store.off('error', noteFailure);
      });
      this.#forward(client, store);
      this.#forward(store, client);
    });
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    return socket.on('error', () => socket.destroy()).once('close', () => this.#sockets.delete(socket));
  }

  #forward(from: Socket, to: Socket): void {
    from.on('data', (chunk) => {
      // Reading stops until this chunk is written, so a cut holds one chunk for each connection and no more.
      from.pause();
      this.#whenOpen(() => {
        this.#noteTraffic();
        to.write(chunk, () => from.resume());
      });
    });
    from.once('end', () => this.#whenOpen(() => to.end()));
    from.once('close', () => this.#whenOpen(() => to.destroySoon()));
  }

  #noteTraffic(): void {
    const now = this.#clock.now();
    if (this.#silences.push(now - (this.lastTraffic ?? now)) > SILENCES_KEPT) this.#silences.shift();
    this.lastTraffic = now;
  }
}
