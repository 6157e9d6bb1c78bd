import { createHash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '../core/context.ts';
import { ProbeError } from '../core/probe.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { NewRecord, TtlKind, TtlSource } from '../systems/ttl-kind.ts';
import type { TtlConfig } from './config.ts';
import type { ProbedMember } from './probed-member.ts';
import { type Canary, deadlineOf, graceAfter } from './trackers/canary.ts';
import type { TtlMember } from './trackers/member.ts';
import type { TtlStore } from './trackers/store.ts';

/** How far ahead a member is taken to be, at most and when its clock cannot be read. A control must outlive that. */
const FURTHEST_AHEAD: Duration = 7 * 86_400;
const UNKNOWN_AHEAD: Duration = 3600;
/** Longer than any daemon follows an overdue canary, so that a sweep takes none that is still in use. */
const ABANDONED_AFTER: Duration = 90_000;
const SWEEP_INTERVAL: Duration = 600;
const MOST_UNREMOVED = 256;
const LAST_CLEANUP: Duration = 0.45;

/** A record that is still in the store. */
interface WrittenRecord {
  writer: TtlMember;
  handle: unknown;
  expiresAt: Instant;
  /** Whether nothing more can be learnt from it. */
  spent(now: Instant): boolean;
  onRemoved?(at: Instant): void;
}

type Writer = Required<TtlSource>;

/** Writes overlapping canaries on each group's writer, and takes them away again. */
export class Canaries {
  /** From one canary to the next, and how long the last one was to live. */
  interval: Duration;
  lifetime: Duration;
  /** The same after a restart, so that leftovers can be found. `#run` sets this daemon apart from any other. */
  readonly #owner: string;
  readonly #run: string;
  readonly #probes = new Map<ProbedMember, ProbeHandle[]>();
  readonly #stored = new Set<WrittenRecord>();
  readonly #sweptGroups = new Set<string | undefined>();
  #serial = 0;
  readonly #config: TtlConfig & Required<Pick<TtlConfig, 'canary'>>;
  readonly #kind: TtlKind;
  readonly #store: TtlStore;
  readonly #probed: ReadonlyMap<TtlMember, ProbedMember>;
  readonly #context: Context;

  constructor(
    config: TtlConfig & Required<Pick<TtlConfig, 'canary'>>,
    kind: TtlKind,
    store: TtlStore,
    probed: ReadonlyMap<TtlMember, ProbedMember>,
    context: Context,
  ) {
    this.#config = config;
    this.#kind = kind;
    this.#store = store;
    this.#probed = probed;
    this.#context = context;
    this.lifetime = config.canary.ttl;
    this.interval = config.canary.interval ?? this.lifetime / 2;
    this.#owner = `${createHash('sha256').update(`${context.host}\n${config.name}`).digest('hex').slice(0, 12)}-`;
    this.#run = `${this.#owner}${randomBytes(8).toString('hex')}-`;
  }

  /** Follows the store's choice of writers. */
  sync(): void {
    for (const [writer, probes] of this.#probes) {
      if (this.#store.groups.has(writer.member)) continue;
      this.#probes.delete(writer);
      for (const probe of probes) probe.stop();
    }
    for (const [member, group] of this.#store.groups) {
      const writer = this.#probed.get(member);
      if (!writer || this.#probes.has(writer) || group.some(({ surveyedAt }) => surveyedAt === -Infinity)) continue;
      this.#probes.set(writer, [
        this.#probeWrites(writer),
        ...(writer.connection.source.remove ? [this.#probeCleanup(writer)] : []),
      ]);
    }
  }

  async stop(): Promise<void> {
    const writers = [...this.#probes.keys()];
    for (const probe of [...this.#probes.values()].flat()) probe.stop();
    const cleanups = writers.map(async ({ member, connection }) => {
      if (connection.source.sweep) {
        await connection.call((source) =>
          (source as Writer).sweep({ keyPrefix: this.#run, expiredFor: ABANDONED_AFTER }),
        );
      } else {
        for (const { handle } of this.#recordsOf(member))
          await connection.call((source) => (source as Writer).remove(handle));
      }
    });
    await Promise.race([Promise.allSettled(cleanups), sleep(LAST_CLEANUP * 1000, undefined, { ref: false })]);
    for (const { connection } of writers) connection.close();
  }

  /** A member that a reload has removed leaves its records to the writer of its group. */
  #recordsOf(writer: TtlMember): WrittenRecord[] {
    const inherits = (from: TtlMember) => !this.#store.members.has(from) && from.state?.group === writer.state?.group;
    return [...this.#stored].filter(
      (stored) => this.#store.writerOf(stored.writer) === writer || inherits(stored.writer),
    );
  }

  #probeWrites(writer: ProbedMember): ProbeHandle {
    const variants = this.#kind.variants ?? [undefined];
    let turn = 0;
    const ask = () => this.#write(writer, variants[turn++ % variants.length]);
    return writer.add({ probe: 'ttl_write', interval: () => this.interval, ask, onAnswer() {} }, 3);
  }

  /** Rows that nothing else would delete are written only while they can be deleted. */
  async #sweepFirst({ member, connection }: ProbedMember): Promise<void> {
    if (this.#recordsOf(member).length >= MOST_UNREMOVED)
      throw new ProbeError('backlog', 'no more canaries are written until the old ones can be deleted');
    const group = member.state?.group;
    if (this.#sweptGroups.has(group)) return;
    await connection.call((source) =>
      (source as Writer).sweep({ keyPrefix: this.#owner, expiredFor: ABANDONED_AFTER }),
    );
    this.#sweptGroups.add(group);
  }

  async #write(writer: ProbedMember, variant: string | undefined): Promise<void> {
    const { member, connection } = writer;
    if (connection.source.sweep) await this.#sweepFirst(writer);
    const origin = this.#store.origin(member);
    const holders = [...origin.before.keys()].filter(({ traits }) => traits.measured);
    const others = holders.filter((holder) => holder !== member);
    const audiences = this.#kind.readExpires ? [others, [member]].filter(({ length }) => length > 0) : [holders];
    const id = `${this.#run}${this.#serial++}`;

    const canaries: [Canary, TtlMember[]][] = [];
    for (const [index, audience] of audiences.entries()) {
      const record = await this.#put(writer, { key: `${id}-${index}`, lifetime: this.#config.canary.ttl, variant });
      const canary: Canary = { id, variant, grain: this.#kind.grain, ...record };
      const followed = () => audience.some(({ watches }) => [...watches].some((watch) => watch.canary === canary));
      const sweeps = connection.source.sweep !== undefined;
      this.#keep(writer, canary, { spent: (now) => sweeps && now > deadlineOf(canary).hi && !followed() });
      canaries.push([canary, audience]);
      this.lifetime = canary.lifetime;
    }
    this.interval = this.#config.canary.interval ?? Math.max(this.lifetime, this.#kind.canaryTtl.min) / 2;

    const control = member.traits.measured ? await this.#putControl(writer, `${id}-c`, holders) : undefined;
    for (const [canary, audience] of canaries) {
      canary.control = control;
      this.#store.launch(canary, origin, audience);
    }
    for (const holder of holders) this.#probed.get(holder)?.wake();
  }

  async #put({ connection }: ProbedMember, record: Omit<NewRecord, 'wall'>) {
    const { clock } = this.#context;
    const { sent, received, value } = await connection.call((source) =>
      (source as Writer).write({ ...record, wall: clock.wall() }),
    );
    return { record: value.handle, written: { lo: sent, hi: received }, lifetime: value.lifetime ?? record.lifetime };
  }

  /** The control outlives the canary on the member furthest ahead. Its deletion is then looked for on each member. */
  async #putControl(writer: ProbedMember, key: string, holders: TtlMember[]): Promise<unknown> {
    const now = this.#context.clock.now();
    const unknown = this.#kind.deadlineClock === 'writer' && holders.length > 1 ? UNKNOWN_AHEAD : 0;
    const ahead = Math.max(
      0,
      ...holders.filter(({ up }) => up).map((holder) => -(this.#store.predicted(holder, now)?.lo ?? -unknown)),
    );
    const needed = this.lifetime + this.#kind.grain;
    const grace = graceAfter(this.lifetime);
    const lifetime = Math.ceil(needed + this.interval + 2 * grace + Math.min(ahead, FURTHEST_AHEAD));
    const control = await this.#put(writer, { key, lifetime });
    this.#keep(writer, control, {
      spent: (at) => at > control.written.hi + needed,
      onRemoved: (at) => {
        for (const holder of holders.filter((other) => other !== writer.member)) {
          holder.deletions.add({ due: at + grace, wanted: control.record });
          this.#probed.get(holder)?.wake();
        }
      },
    });
    return control.record;
  }

  #keep(
    { member, connection }: ProbedMember,
    { record, written, lifetime }: Pick<Canary, 'record' | 'written' | 'lifetime'>,
    removal: Pick<WrittenRecord, 'spent' | 'onRemoved'>,
  ): void {
    for (const stored of this.#stored) if (stored.expiresAt < written.lo) this.#stored.delete(stored);
    const lingers = connection.source.sweep ? ABANDONED_AFTER : graceAfter(lifetime);
    if (connection.source.remove)
      this.#stored.add({ writer: member, handle: record, expiresAt: written.hi + lifetime + lingers, ...removal });
  }

  #probeCleanup(writer: ProbedMember): ProbeHandle {
    const { member, connection } = writer;
    const { clock } = this.#context;
    let sweptAt = clock.now();
    const ask = async () => {
      for (const stored of this.#recordsOf(member).filter(({ spent }) => spent(clock.now()))) {
        const { received } = await connection.call((source) => (source as Writer).remove(stored.handle));
        this.#stored.delete(stored);
        stored.onRemoved?.(received);
      }
      if (!connection.source.sweep || clock.now() - sweptAt < SWEEP_INTERVAL) return;
      await connection.call((source) => (source as Writer).sweep({ expiredFor: ABANDONED_AFTER }));
      sweptAt = clock.now();
    };
    return writer.add({ probe: 'ttl_cleanup', interval: () => this.interval, ask, onAnswer() {} }, 3);
  }
}
