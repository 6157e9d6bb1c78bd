import { isDeepStrictEqual } from 'node:util';
import type { Context, ReloadableWatcher, Watcher } from '../core/context.ts';
import { limits } from '../core/limits.ts';
import type { Samples } from '../core/metric.ts';
import { ProbeError } from '../core/probe.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import { syncByName } from '../core/sync.ts';
import type { Timed } from '../core/time.ts';
import type { FoundLock, LockSource } from '../systems/election-kind.ts';
import { type ElectionConfig, probeLabels } from './config.ts';
import type { ElectionStatus } from './model.ts';

/** The election of one found lock. It asks its own members, and is told what the store says. */
export interface LockWatcher extends Watcher<ElectionStatus[]> {
  /** A member claims without the store's backing, so the next read must not come from a copy. */
  readonly inDoubt: boolean;
  noteLock(read: Timed<FoundLock>, wasInDoubt: boolean): void;
  missLock(): void;
}

/** Watches a config entry that stands for many locks. One probe reads them all, and each becomes an election. */
export class FoundLocksWatcher implements ReloadableWatcher<ElectionConfig, ElectionStatus[]> {
  readonly #locks = new Map<string, LockWatcher>();
  readonly #probe: ProbeHandle;
  readonly #config: ElectionConfig;
  readonly #watch: (config: ElectionConfig) => LockWatcher;

  constructor(
    config: ElectionConfig,
    source: LockSource,
    context: Context,
    watch: (config: ElectionConfig) => LockWatcher,
  ) {
    this.#config = config;
    this.#watch = watch;
    let inDoubt = new Set<string>();
    this.#probe = context.scheduler.add({
      probe: 'store',
      target: config.name,
      labels: probeLabels(config),
      interval: config.store?.interval ?? config.interval,
      timeout: Math.max(config.timeout, source.timeout ?? 0),
      phase: Math.random(),
      ask: () => {
        inDoubt = new Set(this.#locks.entries().flatMap(([name, lock]) => (lock.inDoubt ? [name] : [])));
        return source.locks(inDoubt);
      },
      abort: () => source.close(),
      onAnswer: (read) => this.#note(read, inDoubt),
      onFailure: () => {
        for (const lock of this.#locks.values()) lock.missLock();
      },
    });
  }

  reconfigure(config: ElectionConfig): boolean {
    return isDeepStrictEqual(config, this.#config);
  }

  collect(samples: Samples): void {
    for (const lock of this.#locks.values()) lock.collect(samples);
  }

  status(): ElectionStatus[] {
    return [...this.#locks.values()].flatMap((lock) => lock.status());
  }

  stop(): void {
    this.#probe.stop();
    for (const lock of this.#locks.values()) lock.stop();
  }

  #note({ sent, received, value: locks }: Timed<FoundLock[]>, inDoubt: ReadonlySet<string>): void {
    const members = locks.reduce((sum, lock) => sum + (lock.members?.length ?? 0), 0);
    if (Math.max(locks.length, members) > limits.members)
      throw new ProbeError('too_large', `more than ${limits.members} locks or members were found; narrow the search`);
    const isSameList = locks.length === this.#locks.size && locks.every(({ name }) => this.#locks.has(name));
    if (!isSameList) this.#sync(locks);
    for (const value of locks)
      this.#locks.get(value.name)?.noteLock({ sent, received, value }, inDoubt.has(value.name));
  }

  #sync(locks: FoundLock[]): void {
    // Nobody asked for this lock by name, so only two leaders are worth a page.
    const severity = { NoLeader: 'warning', ...this.#config.severity };
    syncByName<FoundLock, LockWatcher>(this.#locks, locks, {
      keep: () => true,
      start: ({ name }) => this.#watch({ ...this.#config, severity, name: `${this.#config.name}/${name}` }),
      stop: (lock) => lock.stop(),
    });
  }
}
