import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { ElectionConfig } from '../config/election.js';
import type { Config } from '../config/schema.js';
import type { TtlConfig } from '../config/ttl.js';
import { type Journal, openJournal } from '../journal/journal.js';
import { daemonMetrics } from '../metrics/catalogue/daemon.js';
import { NO_LABELS, Samples } from '../metrics/metric.js';
import type { Event } from '../model/events.js';
import type { ElectionStatus } from '../model/leader.js';
import type { Status } from '../model/status.js';
import type { TtlStatus } from '../model/ttl.js';
import { UserError } from '../model/user-error.js';
import type { Clock } from '../time/clock.js';
import { watchClock } from './clock/watcher.js';
import type { Context } from './context.js';
import { Listeners } from './listeners.js';
import { collectProcess, version } from './process.js';
import { Scheduler } from './scheduler.js';
import { WatcherSet } from './watcher-set.js';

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
  const elections = new WatcherSet<ElectionConfig, ElectionStatus[]>(async () => {
    const { watchElection } = await import('./election/watcher.js');
    return (election) => watchElection(election, context);
  });
  const stores = new WatcherSet<TtlConfig, TtlStatus>(async () => {
    const { watchTtl } = await import('./ttl/watcher.js');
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
