import { randomUUID } from 'node:crypto';
import { ProbeError } from '../../core/probe.ts';
import type { Target } from '../access.ts';
import { text } from '../fields.ts';
import { type MemberState, type NewRecord, type TtlSource, ttlKind } from '../ttl-kind.ts';
import { hashTagFor, readShard } from './cluster.ts';
import { RedisConnection, SCHEMES } from './connection.ts';
import { type Fields, infoFields, isDenied, isPrimary, malformed, numberIn, pairFields } from './replies.ts';
import { sentinelField, sentinelMembers } from './sentinel.ts';
import type { RedisSession } from './session.ts';

/** HELLO needs no privilege. It tells the role, but not the identity, the replication id or the evictions. */
async function describe({ send }: RedisSession): Promise<Fields> {
  try {
    return infoFields(await send('INFO'));
  } catch (error) {
    if (!isDenied(error)) throw error;
    return pairFields(await send('HELLO', '2'));
  }
}

/** What holds for the life of one socket. */
async function greet(session: RedisSession) {
  const fields = await describe(session);
  const clustered = fields.cluster_enabled === '1' || fields.mode === 'cluster';
  // With no run id, any new socket may lead to another server.
  return { identity: fields.run_id ?? randomUUID(), clustered, servesReads: !clustered };
}

class RedisMember implements TtlSource<string> {
  identity?: string;
  readonly #connection;
  #hashTag: string | undefined = '';
  readonly #prefix: string;

  constructor(target: Target, prefix = '') {
    this.#prefix = prefix;
    this.#connection = new RedisConnection(target, greet);
  }

  async #session() {
    const session = await this.#connection.session();
    this.identity = session.greeting.identity;
    return session;
  }

  async state(): Promise<MemberState> {
    const session = await this.#session();
    const fields = await describe(session);
    const writer = isPrimary(fields);
    const evictions = numberIn(fields.evicted_keys);
    if (!session.greeting.clustered) {
      this.#hashTag = '';
      return { writer, evictions, group: fields.master_replid ?? (writer ? this.identity : undefined) };
    }
    const shard = await readShard(session);
    this.#hashTag = hashTagFor(shard);
    return { writer, evictions, group: shard.primaryId, placement: this.#hashTag };
  }

  async clock() {
    const reply = await (await this.#session()).send('TIME');
    const [seconds, microseconds] = Array.isArray(reply) ? reply.map(numberIn) : [];
    if (seconds === undefined || microseconds === undefined) throw malformed();
    return { wall: seconds + microseconds / 1e6, grain: 1e-6 };
  }

  async write({ key, lifetime }: NewRecord) {
    if (this.#hashTag === undefined) throw new ProbeError('unavailable', 'the shard has no slots to put a canary in');
    const handle = `${this.#prefix}${this.#hashTag}${key}`;
    await (await this.#session()).send('SET', handle, '1', 'PX', String(Math.round(lifetime * 1000)));
    return { handle };
  }

  async read(key: string) {
    const { send, greeting } = await this.#session();
    if (!greeting.servesReads) await send('READONLY');
    greeting.servesReads = true;
    return (await send('GET', key)) === null ? 'missing' : 'served';
  }

  async remove(key: string) {
    await (await this.#session()).send('DEL', key);
  }

  close(): void {
    this.#connection.close();
  }
}

export const redisTtl = ttlKind({
  fields: { sentinel: sentinelField },
  canaryFields: {
    prefix: text
      .regex(/^[^{}]*$/, 'expected no { or }: they would choose the Cluster slot')
      .default('skewwatch:canary:'),
  },
  schemes: SCHEMES,
  deadlineClock: 'writer',
  grain: 0.001,
  resolution: 0.004,
  canaryTtl: { default: 30, min: 0.5 },
  readExpires: true,
  evicts: true,
  slack: () => ({ early: 0, late: 0 }),
  connect: (member) => new RedisMember(member, member.canary?.prefix),
  discover: ({ sentinel }) => sentinel && sentinelMembers(sentinel),
});
