import type { Document } from 'mongodb';
import { ProbeError } from '../../core/probe.ts';
import type { Target } from '../access.ts';
import type { Endpoint } from '../election-kind.ts';
import { period, text } from '../fields.ts';
import { type MemberState, type NewRecord, type Reading, type TtlSource, ttlKind } from '../ttl-kind.ts';
import { MongoConnection } from './client.ts';
import { askHello, type Hello } from './hello.ts';

const DEFAULT_PLACE = { database: 'skewwatch', collection: 'canary' };

/** A write that only the primary has can be rolled back, which would look like an early expiry. */
const MAJORITY = { w: 'majority', wtimeout: 10_000 };

const expiresCanaries = (index: Document) =>
  Object.keys(index.key).join() === 'expires_at' &&
  Number(index.expireAfterSeconds) === 0 &&
  !index.partialFilterExpression;

class MongoCanaries implements TtlSource<string> {
  identity?: string;
  readonly #connection: MongoConnection;
  #identifiedAt = 0;
  #indexCheckedAt = -1;
  readonly #member: Target & Endpoint;
  readonly #place: typeof DEFAULT_PLACE;

  constructor(member: Target & Endpoint, place: typeof DEFAULT_PLACE) {
    this.#member = member;
    this.#place = place;
    this.#connection = new MongoConnection(member, true);
  }

  async state(): Promise<MemberState> {
    const { primary, setName } = await this.#hello();
    return { writer: primary, group: setName ?? (primary ? `standalone ${this.#member.name}` : undefined) };
  }

  async clock() {
    const { clock } = await this.#hello();
    if (!clock) throw new ProbeError('malformed', 'the reply to hello has no localTime; check the port');
    return clock;
  }

  async write({ key, lifetime, wall }: NewRecord) {
    await this.#checkIndex();
    const documents = [{ _id: key, expires_at: new Date((wall + lifetime) * 1000) }];
    await this.#command({ insert: this.#place.collection, documents, writeConcern: MAJORITY });
    return { handle: key };
  }

  async read(_id: string): Promise<Reading> {
    const options = { limit: 1, singleBatch: true, readConcern: { level: 'local' } };
    const { cursor } = await this.#command({ find: this.#place.collection, filter: { _id }, ...options });
    return cursor.firstBatch.length > 0 ? 'served' : 'missing';
  }

  async remove(_id: string): Promise<void> {
    await this.#command({
      delete: this.#place.collection,
      deletes: [{ q: { _id }, limit: 1 }],
      writeConcern: MAJORITY,
    });
  }

  close(): void {
    this.#connection.close();
  }

  /** Without the index, canaries would pile up and each would look late. */
  async #checkIndex(): Promise<void> {
    if (this.#indexCheckedAt === this.#connection.connects) return;
    const { cursor } = await this.#command({ listIndexes: this.#place.collection });
    if (!cursor.firstBatch.some(expiresCanaries))
      throw new ProbeError('not_found', 'the canary collection needs an index on expires_at with expireAfterSeconds 0');
    this.#indexCheckedAt = this.#connection.connects;
  }

  async #hello(): Promise<Hello> {
    const hello = await askHello(this.#connection);
    this.identity = hello.identity;
    this.#identifiedAt = this.#connection.connects;
    return hello;
  }

  async #command(command: Document): Promise<Document> {
    const reply = await this.#connection.command(this.#place.database, command);
    if (this.#identifiedAt !== this.#connection.connects) await this.#hello();
    if (reply.writeErrors) throw new ProbeError('error', "MongoDB refused the write; check the collection's validator");
    return reply;
  }
}

export const mongodbTtl = ttlKind({
  fields: { ttl_monitor_sleep: period.default(60) },
  canaryFields: {
    database: text.regex(/^[^/\\. "$\0]{1,63}$/, 'expected a database name').default(DEFAULT_PLACE.database),
    collection: text.regex(/^[^$\0]+$/, 'expected a collection name').default(DEFAULT_PLACE.collection),
  },
  schemes: ['mongodb'],
  deadlineClock: 'none',
  grain: 0.001,
  resolution: 0.25,
  canaryTtl: { default: 60, min: 1 },
  // A new primary's TTL monitor may have just gone to sleep, and a rolling restart changes the primary twice.
  slack: ({ ttl_monitor_sleep: sleep }) => ({ early: 0, late: sleep, routinelyLate: 3 * sleep + 30 }),
  check: ({ canary }) =>
    canary ? undefined : ['canary', 'expected "canary: {}": only a canary can tell when MongoDB deletes a document'],
  connect: (member) => new MongoCanaries(member, member.canary ?? DEFAULT_PLACE),
});
