import type { Logger } from 'pino';
import type { ElectionStatus } from '../election/model.ts';
import type { Event, JournalRecord } from '../journal/model.ts';
import type { Samples } from './metric.ts';
import type { Scheduler } from './scheduler.ts';
import type { Clock } from './time.ts';

/** What the daemon lends to each watcher. */
export interface Context {
  readonly host: string;
  /** Where people reach this daemon's page, if it was told. */
  readonly externalUrl?: URL;
  readonly clock: Clock;
  readonly scheduler: Scheduler;
  readonly log: Logger;
  /** What earlier daemons wrote down in this epoch, oldest first. */
  readonly history: readonly JournalRecord[];
  /** The last records from before this epoch, oldest first. */
  readonly earlierBoots: readonly JournalRecord[];
  /** Each running election's present state, by name. The judge asks it how far the open tenures have come. */
  readonly elections: Map<string, () => ElectionStatus>;
  /** Hands an event to the journal and to the listeners. */
  emit(event: Event): void;
  /** Returns the function that ends the listening. */
  listen(listener: (event: Event) => void): () => void;
}

/** Wires systems to trackers for one part of the config. Only its probes do I/O. */
export interface Watcher<Status> {
  collect(samples: Samples): void;
  status(): Status;
  stop(): void | Promise<void>;
}

/** A watcher that a reload can change in place, so that its unchanged members keep what is known of them. */
export interface ReloadableWatcher<Config, Status> extends Watcher<Status> {
  /** Returns false, having changed nothing, if the watcher must be replaced instead. */
  reconfigure(config: Config): boolean;
}
