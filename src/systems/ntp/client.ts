import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProbeError } from '../../model/probe.js';
import type { ServerReport } from '../../model/time-source.js';
import type { Clock, Duration } from '../../time/clock.js';
import type { DirectSocket } from '../kernel/packet-times.js';
import type { Endpoint } from './address.js';
import { buildRequest, denied, parseReply } from './packet.js';
import { reply, withUdp } from './udp.js';

const REPLY_TIMEOUT: Duration = 3;
const RESOLVE_EVERY: Duration = 3600;
/** The kernel turns packet stamping on in the background. */
const STAMPING_START_MS = 5;

export interface NtpOptions {
  clock: Clock;
  /** How much of a second the clock's `wall` drops. */
  grain: Duration;
  direct?: (socket: Socket) => DirectSocket | undefined;
  /** Whether to look the name up again as soon as all its addresses have failed, rather than hourly. */
  eagerLookup: boolean;
  resolve?: (host: string) => Promise<string[]>;
}

const resolveName = async (host: string) => (await lookup(host, { all: true })).map(({ address }) => address);

/** Asks one configured server. It stays with one address for as long as that answers and the name still has it. */
export class NtpClient {
  /** Where the last request went, or undefined if none left. */
  asked?: string;
  #addresses: string[] = [];
  #failures = 0;
  #resolvedAt = Number.NEGATIVE_INFINITY;
  readonly #denied = new Set<string>();

  constructor(
    private readonly server: Endpoint,
    private readonly options: NtpOptions,
  ) {}

  async ask(signal: AbortSignal): Promise<ServerReport> {
    this.asked = undefined;
    const host = await this.#address();
    try {
      const report = await withUdp({ host, port: this.server.port }, signal, (socket) => this.#exchange(socket, host));
      this.#failures = 0;
      return report;
    } catch (error) {
      if (error instanceof ProbeError && error.reason === 'kiss_deny') this.#denied.add(host);
      this.#failures++;
      this.#addresses.push(...this.#addresses.splice(0, 1));
      throw error;
    }
  }

  async #address(): Promise<string> {
    const { clock, eagerLookup, resolve = resolveName } = this.options;
    const allFailed = this.#failures >= this.#addresses.length;
    if (clock.now() - this.#resolvedAt >= RESOLVE_EVERY || (eagerLookup && allFailed)) {
      try {
        const [current] = this.#addresses;
        const found = await resolve(this.server.host);
        this.#addresses = found.toSorted((a, b) => Number(b === current) - Number(a === current));
        this.#resolvedAt = clock.now();
        this.#failures = 0;
      } catch (error) {
        // While DNS is down, the addresses that it last gave are still the best guess.
        if (this.#addresses.length === 0) throw error;
      }
    }
    this.#addresses = this.#addresses.filter((address) => !this.#denied.has(address));
    const [address] = this.#addresses;
    if (address === undefined) throw denied();
    return address;
  }

  async #exchange(socket: Socket, host: string): Promise<ServerReport> {
    const { clock, grain } = this.options;
    const direct = this.options.direct?.(socket);
    if (direct) await sleep(STAMPING_START_MS);
    // Throws if the socket was closed meanwhile, when its descriptor may be another's.
    socket.remoteAddress();
    const nonce = randomBytes(8);
    const request = buildRequest(nonce);
    const answer = reply(socket, REPLY_TIMEOUT, (packet) => {
      const read = clock.wall();
      const arrival = direct?.arrival() ?? read;
      // The kernel's stamp is on another clock if ours is shifted, as by libfaketime.
      const received = arrival > sent && arrival < read ? arrival : read;
      return parseReply(packet, { nonce, sent, received, grain });
    });
    this.asked = host;
    const sentDirectly = direct?.send(request);
    const sent = sentDirectly ?? clock.wall();
    if (sentDirectly === undefined) socket.send(request);
    return answer;
  }
}
