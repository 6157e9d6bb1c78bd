import { ProbeError } from '../../core/probe.ts';
import type { Target } from '../access.ts';
import { text } from '../fields.ts';
import { fieldAt } from '../http/client.ts';
import { type MemberState, type NewRecord, type Reading, type TtlSource, ttlKind } from '../ttl-kind.ts';
import { EtcdClient, idAt, identityOf } from './client.ts';

/** The leader looks for expired leases this often. */
const LEASE_CHECK = 0.5;

class EtcdCanaries implements TtlSource<string> {
  identity?: string;
  readonly #client: EtcdClient;
  readonly #prefix: string;

  constructor(target: Target, prefix: string) {
    this.#prefix = prefix;
    this.#client = new EtcdClient(target);
  }

  /** Any voting member that knows a leader passes writes on to it. */
  async state(): Promise<MemberState> {
    try {
      const status = await this.#call('maintenance/status', {});
      const writer = fieldAt(status, 'leader') !== undefined && !fieldAt(status, 'isLearner');
      return { writer, group: idAt(status, 'header.cluster_id') };
    } catch (error) {
      // Some releases keep the status for root.
      if (!(error instanceof ProbeError && error.reason === 'unauthorized')) throw error;
      return { writer: true, group: idAt(await this.#range(this.#encoded('')), 'header.cluster_id') };
    }
  }

  async write({ key, lifetime }: NewRecord) {
    const lease = await this.#call('lease/grant', { TTL: Math.ceil(lifetime) });
    const handle = this.#encoded(key);
    await this.#call('kv/put', { key: handle, lease: idAt(lease, 'ID') });
    return { handle, lifetime: Number(idAt(lease, 'TTL')) };
  }

  async read(handle: string): Promise<Reading> {
    return Number(fieldAt(await this.#range(handle), 'count')) > 0 ? 'served' : 'missing';
  }

  async remove(handle: string): Promise<void> {
    await this.#call('kv/deleterange', { key: handle });
  }

  close(): void {
    this.#client.close();
  }

  #encoded(key: string): string {
    return Buffer.from(this.#prefix + key).toString('base64');
  }

  /** Serializable, since a linearizable read would wait for the leader and hide a member that lags. */
  #range(key: string): Promise<unknown> {
    return this.#call('kv/range', { key, serializable: true, count_only: true });
  }

  async #call(method: string, body: object): Promise<unknown> {
    const reply = await this.#client.call(method, body);
    this.identity = identityOf(reply);
    return reply;
  }
}

const DEFAULT_PREFIX = '/skewwatch/canary/';

export const etcdTtl = ttlKind({
  fields: {},
  canaryFields: { prefix: text.default(DEFAULT_PREFIX) },
  schemes: ['http', 'https'],
  deadlineClock: 'none',
  grain: 0.001,
  resolution: 0.02,
  // Each canary adds revisions, which stay until etcd is compacted.
  canaryTtl: { default: 30, min: 2 },
  // Each new leader starts every lease afresh, and a rolling restart can bring three in a row.
  slack: ({ canary }) => ({ early: 0, late: LEASE_CHECK, routinelyLate: 3 * (canary?.ttl ?? 0) + 10 }),
  check: ({ canary }) =>
    canary
      ? undefined
      : ['canary', 'expected "canary: {}": no clock decides when a lease ends, so only a canary can tell'],
  connect: (member) => new EtcdCanaries(member, member.canary?.prefix ?? DEFAULT_PREFIX),
});
