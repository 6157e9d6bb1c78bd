import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { watchClock } from '../clock/watcher.ts';
import type { Config } from '../config/schema.ts';
import type { Context } from '../core/context.ts';
import { daemonMetrics } from '../core/daemon-metrics.ts';
import { NO_LABELS, Samples } from '../core/metric.ts';
import { Scheduler } from '../core/scheduler.ts';
import type { Clock } from '../core/time.ts';
import { UserError } from '../core/user-error.ts';
import type { ElectionConfig } from '../election/config.ts';
import type { ElectionStatus } from '../election/model.ts';
import { type Journal, openJournal } from '../journal/journal.ts';
import type { Event } from '../journal/model.ts';
import type { TtlConfig } from '../ttl/config.ts';
import type { TtlStatus } from '../ttl/model.ts';
import { Listeners } from './listeners.ts';
import type { Status } from './model.ts';
import { collectProcess, version } from './process.ts';
import { WatcherSet } from './watcher-set.ts';

export interface DaemonOptions {
  clock: Clock;
  log: Logger;
  /** The journal's folder. With none, events are kept in memory only. */
  storage?: string;
  /** No canary is written. Its settings still decide the contract and the writer. */
  readOnly?: boolean;
}

export interface Daemon {
  readonly journal: Journal;
  /** Every metric as of now. It does not wait for any probe. */
  collect(): Samples;
  status(): Status;
  /** Applies the config that `load` gives. If that throws, the old one keeps running. */
  reload(load: () => Promise<Config>): Promise<void>;
  stop(): Promise<void>;
}

export async function startDaemon(initial: Config, { clock, log, storage, readOnly }: DaemonOptions): Promise<Daemon> {
  let config = initial;
  const { host } = config;
  const journal = await openJournal({ folder: storage, host, clock, log });
  const listeners = new Listeners();
  const emit = (event: Event) => {
    journal.append(event);
    listeners.tell(event);
  };
  const scheduler = new Scheduler({ clock, log, emit });
  const context: Context = { host, clock, scheduler, log, history: journal.history, emit, listen: listeners.add };

  emit({ type: 'start', at: clock.now(), version });
  const clockWatcher = await watchClock(config.clock, context);
  journal.clockStatus = () => clockWatcher.status();
  const elections = new WatcherSet<ElectionConfig, ElectionStatus[]>(async () =>
    (await import('../election/watcher.ts')).electionWatchers(context),
  );
  const stores = new WatcherSet<TtlConfig, TtlStatus>(async () => {
    const { watchTtl } = await import('../ttl/watcher.ts');
    return (store) => watchTtl(store, context, { readOnly });
  });
  await elections.apply(config.elections);
  await stores.apply(config.ttl);

  const hostLabels = { host };
  const epochLabels = { epoch: clock.epoch };
  let reloadSucceeded = true;
  let reloading = Promise.resolve();

  async function reload(load: () => Promise<Config>) {
    try {
      const next = await load();
      if (next.host !== host) throw new UserError('host: cannot change in a reload; restart the daemon');
      if (!isDeepStrictEqual(next.clock, config.clock)) await clockWatcher.reconfigure(next.clock);
      await elections.apply(next.elections);
      await stores.apply(next.ttl);
      config = next;
      reloadSucceeded = true;
      log.info('config reloaded');
    } catch (error) {
      reloadSucceeded = false;
      log.error(`the old config keeps running: ${error instanceof UserError ? error.message : 'the reload failed'}`);
    }
  }

  return {
    journal,
    collect() {
      const samples = new Samples();
      // Prometheus brackets this reading by the scrape's start and end.
      samples.add(daemonMetrics.uptime, epochLabels, clock.now());
      samples.add(daemonMetrics.hostInfo, hostLabels, 1);
      samples.add(daemonMetrics.reloadSuccess, NO_LABELS, reloadSucceeded);
      for (const part of [clockWatcher, ...elections.all, ...stores.all, journal, scheduler]) part.collect(samples);
      collectProcess(samples);
      return samples;
    },
    status: () => ({
      host,
      epoch: clock.epoch,
      uptime: clock.now(),
      wall: clock.wall(),
      clock: clockWatcher.status(),
      elections: elections.all.flatMap((watcher) => watcher.status()),
      ttl: stores.all.map((watcher) => watcher.status()),
      probes: scheduler.status(),
    }),
    reload(load) {
      reloading = reloading.then(() => reload(load));
      return reloading;
    },
    async stop() {
      await reloading;
      await Promise.all([elections.apply([]), stores.apply([]), clockWatcher.stop()]);
      emit({ type: 'stop', at: clock.now() });
      await journal.close();
    },
  };
}
