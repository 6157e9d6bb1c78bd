import type { Duration, Instant } from '../../core/time.ts';
import type { Holding } from '../../election/model.ts';
import type { StoreSource } from '../election-kind.ts';
import { type ApiConfig, connectionKey, KubernetesApi } from './api.ts';
import type { Lease } from './lease.ts';
import { LeaseReader, LeaseWatches } from './lease-watch.ts';
import { type Mirror, now } from './mirror.ts';

export interface LeaseName {
  namespace: string;
  lease: string;
  holder_pattern?: string;
}

/** A source is closed at a deadline as well as at its end, so its Lease stays named for a while. */
const NAMED_AFTER_CLOSE: Duration = 30;

const namedUntil = new Map<string, Instant>();

/** Whether an entry of its own watches this Lease. If `leases` found it too, one fault would alert twice. */
export const isNamed = (connection: string, key: string): boolean =>
  namedUntil.size > 0 && now() < (namedUntil.get(`${connection}\n${key}`) ?? 0);

/** A Lease that the config names. It uses the widest watch that it may, and with no right to any it is polled. */
export class NamedLease implements StoreSource {
  readonly #api: KubernetesApi;
  readonly #watches: LeaseWatches;
  readonly #reader: LeaseReader;
  readonly #namespace: string;
  readonly #key: string;
  readonly #namedAs: string;

  constructor({ namespace, lease, holder_pattern }: LeaseName, config: ApiConfig) {
    this.#api = new KubernetesApi(config);
    this.#watches = new LeaseWatches(config);
    this.#reader = new LeaseReader(namespace, lease, holder_pattern);
    this.#namespace = namespace;
    this.#key = `${namespace}/${lease}`;
    this.#namedAs = `${connectionKey(config)}\n${this.#key}`;
  }

  get lastHolder(): string | undefined {
    return this.#reader.timer.lastHolder;
  }

  async holding(inDoubt = false): Promise<Holding> {
    const at = now();
    const mirror = this.#liveMirror();
    const copy = mirror?.items.get(this.#key);
    const trusted = copy !== undefined && this.#reader.trusts(copy, at);
    if (copy && this.#reader.findsWatchStuck()) mirror?.close();
    return trusted && !inDoubt ? this.#take(copy, at) : this.poll();
  }

  /** Asks the API server, and starts no watch. */
  poll(): Promise<Holding> {
    namedUntil.set(this.#namedAs, Number.POSITIVE_INFINITY);
    return this.#reader.ask(this.#api);
  }

  close(): void {
    if (namedUntil.has(this.#namedAs)) namedUntil.set(this.#namedAs, now() + NAMED_AFTER_CLOSE);
    this.#api.close();
    this.#watches.release();
  }

  #take({ spec }: Lease, at: Instant): Holding {
    namedUntil.set(this.#namedAs, Number.POSITIVE_INFINITY);
    return this.#reader.timer.read(spec, at, at);
  }

  /** It does not wait for a watch to start. Polling serves meanwhile, and tells what is wrong. */
  #liveMirror(): Mirror<Lease> | undefined {
    for (const namespace of [undefined, this.#namespace]) {
      const mirror = this.#watches.of({ namespace });
      if (mirror.isLive) return mirror;
      mirror.ready().catch(() => {});
      if (mirror.failure?.reason !== 'unauthorized') return undefined;
    }
    return undefined;
  }
}
