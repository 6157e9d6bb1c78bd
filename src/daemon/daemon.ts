import { randomUUID } from 'node:crypto';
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
import type { FleetWatcher } from '../fleet/watcher.ts';
import { Feed } from '../journal/feed.ts';
import { type Journal, openJournal } from '../journal/journal.ts';
import type { Cursor, Event, FeedReply, StoredRecord } from '../journal/model.ts';
import type { TtlConfig } from '../ttl/config.ts';
import type { TtlStatus } from '../ttl/model.ts';
import { Listeners } from './listeners.ts';
import { memberClocks } from './member-clocks.ts';
import type { OwnStatus, Status } from './model.ts';
import { collectProcess, version } from './process.ts';
import { WatcherSet } from './watcher-set.ts';

export interface DaemonOptions {
  clock: Clock;
  log: Logger;
  /** The journal's folder. With none, events are kept in memory only. */
  storage?: string;
  /** How much of the disk the journal may take. */
  storageBytes?: number;
  /** No canary is written. Its settings still decide the contract and the writer. */
  readOnly?: boolean;
  /** Where people reach this daemon's page. */
  externalUrl?: URL;
}

export interface Daemon {
  readonly journal: Journal;
  /** Every metric as of now. It does not wait for any probe. */
  collect(): Samples;
  status(): Status;
  /** What a hub asks for: the present, and this daemon's own events after the cursor. */
  feed(cursor?: Cursor): Promise<FeedReply>;
  /** Applies the config that `load` gives. If that throws, the old one keeps running. */
  reload(load: () => Promise<Config>): Promise<void>;
  stop(): Promise<void>;
}

const EARLY_RECORDS = 200;

export async function startDaemon(
  initial: Config,
  { clock, log, storage, storageBytes, readOnly, externalUrl }: DaemonOptions,
): Promise<Daemon> {
  let config = initial;
  const { host } = config;
  const journal = await openJournal({ folder: storage, maxBytes: storageBytes, host, clock, log });
  const listeners = new Listeners();
  const id = randomUUID();
  const feed = new Feed(journal);
  let fleet: FleetWatcher | undefined;
  /** This run's records, for a judge that a reload may yet start. */
  let early: Omit<StoredRecord, 'seq'>[] = [];
  const emit = (event: Event) => {
    const record = journal.append(event);
    if (record) feed.add(record);
    if (record && fleet) fleet.add(record);
    else if (record && early.push(record) > EARLY_RECORDS) early.splice(1, 1);
    listeners.tell(event);
  };
  const scheduler = new Scheduler({ clock, log, emit });
  const context: Context = {
    host,
    externalUrl,
    clock,
    scheduler,
    log,
    history: journal.history,
    earlierBoots: journal.earlierBoots,
    elections: new Map(),
    emit,
    listen: listeners.add,
  };

  // It is taken over, so that a hub which pages for this daemon need not learn it anew.
  const judge = journal.lastJudge ?? id;
  emit({ type: 'start', at: clock.now(), version, judge });
  const elections = new WatcherSet<ElectionConfig, ElectionStatus[]>(async () =>
    (await import('../election/watcher.ts')).electionWatchers(context),
  );
  const stores = new WatcherSet<TtlConfig, TtlStatus>(async () => {
    const { watchTtl } = await import('../ttl/watcher.ts');
    return (store) => watchTtl(store, context, { readOnly });
  });
  const members = memberClocks(
    () => config,
    () => [...elections.all.flatMap((watcher) => watcher.status()), ...stores.all.map((watcher) => watcher.status())],
  );
  const clockWatcher = await watchClock(config.clock, context, members);
  journal.clockStatus = () => clockWatcher.status();

  /** The judge is loaded only where there are members or agents, so that a daemon that watches a clock stays small. */
  async function apply({ elections: wanted, ttl, agents }: Config) {
    if (!fleet && (wanted.length > 0 || agents)) {
      const { FleetWatcher } = await import('../fleet/watcher.ts');
      const seesOneMember = !agents && wanted.every(({ members }) => members.length === 1);
      fleet = new FleetWatcher(context, id, early, seesOneMember ? undefined : journal);
      early = [];
    }
    await elections.apply(wanted);
    await stores.apply(ttl);
    await fleet?.configure(agents);
  }
  await apply(config);
  await fleet?.warmUp();

  const heading = () => ({
    host,
    epoch: clock.epoch,
    judge: config.agents ? undefined : judge,
    uptime: clock.now(),
    wall: clock.wall(),
  });

  function ownStatus(): OwnStatus {
    const seen = {
      clock: clockWatcher.status(),
      elections: elections.all.flatMap((watcher) => watcher.status()),
      ttl: stores.all.map((watcher) => watcher.status()),
      probes: scheduler.status(),
    };
    return { ...heading(), ...seen };
  }

  const hostLabels = { host };
  const epochLabels = { epoch: clock.epoch };
  let reloadSucceeded = true;
  let reloading = Promise.resolve();

  async function reload(load: () => Promise<Config>) {
    try {
      const next = await load();
      if (next.host !== host) throw new UserError('host: cannot change in a reload; restart the daemon');
      if (!isDeepStrictEqual(next.clock, config.clock)) await clockWatcher.reconfigure(next.clock);
      await apply(next);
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
      // `report --prometheus` brackets this reading by the scrape's start and end.
      samples.add(daemonMetrics.uptime, epochLabels, clock.now());
      samples.add(daemonMetrics.hostInfo, hostLabels, 1);
      samples.add(daemonMetrics.reloadSuccess, NO_LABELS, reloadSucceeded);
      for (const part of [clockWatcher, ...elections.all, ...stores.all, journal, scheduler]) part.collect(samples);
      fleet?.collect(samples, {
        ...heading(),
        clock: { ...clockWatcher.peek(), sources: [] },
        elections: elections.all.flatMap((watcher) => watcher.status()),
        ttl: [],
        probes: [],
        ...fleet.status(),
      });
      collectProcess(samples);
      return samples;
    },
    status: () => ({ ...ownStatus(), judgements: [], ...fleet?.status() }),
    async feed(cursor) {
      const fetched = cursor && !feed.has(cursor) ? await feed.fetch(cursor) : [];
      const status = ownStatus();
      // A hub needs only the probes that fail, and not those of this daemon's own agents.
      status.probes = status.probes.filter(({ probe, success }) => success === false && probe !== 'agent');
      status.clock.recent = undefined;
      if (status.judge) status.incidents = fleet?.incidents();
      return { daemon: id, status, ...feed.after(cursor, fetched) };
    },
    reload(load) {
      reloading = reloading.then(() => reload(load));
      return reloading;
    },
    async stop() {
      await reloading;
      await Promise.all([elections.apply([]), stores.apply([]), clockWatcher.stop()]);
      fleet?.stop();
      emit({ type: 'stop', at: clock.now(), judge });
      await journal.close();
    },
  };
}
