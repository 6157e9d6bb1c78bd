import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:dgram';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerReport } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Clock, Duration } from '../../core/time.ts';
import type { DirectSocket } from '../kernel/packet-times.ts';
import { resolveHost } from '../resolver.ts';
import type { HostPort } from './address.ts';
import { buildRequest, denied, parseReply } from './packet.ts';
import { reply, withUdp } from './udp.ts';

const REPLY_TIMEOUT: Duration = 3;
const RESOLVE_EVERY: Duration = 3600;
/** A resolver takes longer to give up than a probe may last. */
const LOOKUP_PATIENCE_MS = 1000;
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

const resolveName = async (host: string) => (await resolveHost(host)).map(({ address }) => address);

/** Asks one configured server. It stays with one address for as long as that answers and the name still has it. */
export class NtpClient {
  /** Where the last request went, or undefined if none left. */
  asked?: string;
  #addresses: string[] = [];
  #lookup?: Promise<void>;
  #failures = 0;
  #resolvedAt = Number.NEGATIVE_INFINITY;
  readonly #denied = new Set<string>();
  readonly #server: HostPort;
  readonly #options: NtpOptions;

  constructor(server: HostPort, options: NtpOptions) {
    this.#server = server;
    this.#options = options;
  }

  async ask(signal: AbortSignal): Promise<ServerReport> {
    this.asked = undefined;
    const host = await this.#address();
    try {
      const report = await withUdp({ host, port: this.#server.port }, signal, (socket) => this.#exchange(socket, host));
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
    const { clock, eagerLookup } = this.#options;
    const allFailed = this.#failures >= this.#addresses.length;
    if (clock.now() - this.#resolvedAt >= RESOLVE_EVERY || (eagerLookup && allFailed)) {
      this.#lookup ??= this.#resolve().finally(() => {
        this.#lookup = undefined;
      });
      // While DNS is down or silent, the addresses that it last gave are still the best guess.
      await (this.#addresses.length === 0
        ? this.#lookup
        : Promise.race([this.#lookup.catch(() => {}), sleep(LOOKUP_PATIENCE_MS, undefined, { ref: false })]));
    }
    this.#addresses = this.#addresses.filter((address) => !this.#denied.has(address));
    const [address] = this.#addresses;
    if (address === undefined) throw denied();
    return address;
  }

  async #resolve(): Promise<void> {
    const { clock, resolve = resolveName } = this.#options;
    const found = await resolve(this.#server.host);
    const [current] = this.#addresses;
    this.#addresses = found.toSorted((a, b) => Number(b === current) - Number(a === current));
    this.#resolvedAt = clock.now();
    this.#failures = 0;
  }

  async #exchange(socket: Socket, host: string): Promise<ServerReport> {
    const { clock, grain } = this.#options;
    const direct = this.#options.direct?.(socket);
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
