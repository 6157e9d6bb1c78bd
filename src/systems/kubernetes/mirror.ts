import { StringDecoder } from 'node:string_decoder';
import { z } from 'zod';
import { asProbeError } from '../../core/failure.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { BodyReader } from '../http/client.ts';
import { type ApiConfig, type Collection, EXPIRED, KubernetesApi, notAnApiServer } from './api.ts';

/** An API server sends a bookmark about once a minute, so a watch that is silent for longer may be dead. */
const LONGEST_SILENCE: Duration = 90;
const LONGEST_BACK_OFF: Duration = 60;
/** A watch that lasted this long was a success, however it ended. */
const STEADY_AFTER: Duration = 10;
/** etcd refuses an object of more than 1.5 MB. */
const LONGEST_EVENT = 8 * 1024 * 1024;

export const now = (): Instant => performance.now() / 1000;

interface Named {
  metadata: { namespace: string; name: string };
}

export const keyOf = ({ metadata }: Named): string => `${metadata.namespace}/${metadata.name}`;

const eventSchema = z.object({
  type: z.string(),
  object: z.object({
    code: z.number().optional(),
    metadata: z.object({ resourceVersion: z.string().optional() }).optional(),
  }),
});

function lineReader(start: () => void, onLine: (line: string) => void): BodyReader {
  const decoder = new StringDecoder();
  let unfinished = '';
  return {
    start,
    write(piece) {
      const lines = decoder.write(piece).split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      if (unfinished.length > LONGEST_EVENT) throw notAnApiServer();
      for (const line of lines) if (line) onLine(line);
    },
    end() {},
  };
}

/**
 * A copy of a collection, made by one list and kept up by one watch. It can lag behind the API server. It has no timer
 * of its own: each call of `ready` reconnects if that is due.
 */
export class Mirror<Item extends Named> {
  items = new Map<string, Item>();
  /** Rises with each change to `items`. */
  changes = 0;
  /** Why it is not live. */
  failure?: ProbeError;
  #version?: string;
  /** The connection of the present attempt, and when it last gave a sign of life. */
  #api?: KubernetesApi;
  #heardAt: Instant = 0;
  #starting?: Promise<void>;
  #failures = 0;
  #retryAt: Instant = 0;
  readonly #config: ApiConfig;
  readonly #collection: Collection<Item>;

  constructor(config: ApiConfig, collection: Collection<Item>) {
    this.#config = config;
    this.#collection = collection;
  }

  get isLive(): boolean {
    return this.#api !== undefined && !this.#starting && now() - this.#heardAt < LONGEST_SILENCE;
  }

  /** Resolves once the copy is being kept up. During a back-off it fails at once. */
  async ready(): Promise<void> {
    if (this.isLive) return;
    if (this.#starting && now() - this.#heardAt > LONGEST_SILENCE) this.#api?.close();
    if (!this.#starting && now() < this.#retryAt) throw this.failure;
    this.#starting ??= this.#start().finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  /** Lists again, so that the copy is at least as new as this call. */
  async refresh(): Promise<void> {
    await this.#starting;
    this.close();
    return this.ready();
  }

  close(): void {
    this.#api?.close();
    this.#api = this.#version = undefined;
  }

  async #start(): Promise<void> {
    this.#api?.close();
    const api = new KubernetesApi(this.#config);
    this.#api = api;
    this.#heardAt = now();
    try {
      if (this.#version === undefined) await this.#list(api);
      await this.#watch(api);
    } catch (error) {
      throw this.#backOff(api, asProbeError(error));
    }
    this.failure = undefined;
  }

  async #list(api: KubernetesApi): Promise<void> {
    const { items, version } = await api.list(this.#collection, () => {
      this.#heardAt = now();
    });
    if (this.#api !== api) throw new ProbeError('timeout', 'the connection was closed');
    this.items = new Map(items.map((item) => [keyOf(item), item]));
    this.#version = version;
    this.changes++;
  }

  /** Resolves when the API server has accepted the watch. */
  #watch(api: KubernetesApi): Promise<void> {
    return new Promise((resolve, reject) => {
      let openedAt: Instant | undefined;
      const open = () => {
        openedAt = this.#heardAt = now();
        resolve();
      };
      const reader = lineReader(open, (line) => this.#api === api && this.#apply(line));
      const ended = (error: ProbeError) => {
        if (error.reason === EXPIRED && this.#api === api) this.#version = undefined;
        if (openedAt === undefined) return reject(error);
        if (now() - openedAt > STEADY_AFTER) this.#failures = 0;
        this.#backOff(api, error);
      };
      api.watch(this.#collection, this.#version ?? '', reader).then(
        () => ended(new ProbeError('reset', 'the watch keeps ending at once; check any proxy before the API server')),
        (error) => ended(asProbeError(error)),
      );
    });
  }

  #apply(line: string): void {
    const json = JSON.parse(line);
    const { data: event } = eventSchema.safeParse(json);
    if (!event) throw notAnApiServer();
    this.#heardAt = now();
    // Whatever the error, as when our version is too old or too new, a fresh list mends it.
    if (event.type === 'ERROR')
      throw new ProbeError(EXPIRED, `the API server ended the watch (${event.object.code}); check its log`);
    this.#version = event.object.metadata?.resourceVersion;
    if (event.type === 'BOOKMARK') return;
    const { data: item } = this.#collection.item.safeParse(json.object);
    if (!item) throw notAnApiServer();
    const key = keyOf(item);
    const before = this.items.get(key);
    if (event.type === 'DELETED') this.items.delete(key);
    else this.items.set(key, (before && this.#collection.merge?.(before, item)) ?? item);
    this.changes++;
  }

  /** The first retry comes at once, since an API server ends every watch after some minutes. */
  #backOff(api: KubernetesApi, failure: ProbeError): ProbeError {
    api.close();
    if (this.#api !== api) return failure;
    const wait = Math.min(2 ** this.#failures++ - 1, LONGEST_BACK_OFF);
    this.#retryAt = now() + wait * (1 - Math.random() / 4);
    this.#api = undefined;
    this.failure = failure;
    return failure;
  }
}
