import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '../core/context.ts';
import type { Samples } from '../core/metric.ts';
import type { Duration } from '../core/time.ts';
import type { Incident, Status } from '../daemon/model.ts';
import type { Journal } from '../journal/journal.ts';
import type { StoredRecord } from '../journal/model.ts';
import type { AgentSource } from './config.ts';
import type { Hub } from './hub.ts';
import { Judge } from './judge.ts';
import { incidentsIn } from './observers.ts';
import { VerdictSamples } from './samples.ts';

const REVIEW_EVERY_MS = 100;
/** A disk that hangs must not keep a daemon from judging what happens now. */
const REPLAY_TIMEOUT_MS = 20_000;
const WARM_UP_MS = 500;
const REPLAYED: Duration = 86_400;
const PAGE = 2000;

type OwnRecord = Omit<StoredRecord, 'seq'>;

/** The records of the last day that earlier daemons wrote, a page at a time, oldest first. */
async function* earlierRecords(journal: Journal, { clock }: Context, first: OwnRecord): AsyncGenerator<StoredRecord[]> {
  for (let after = 0, more = true; more;) {
    const page = await journal.read({ after, limit: PAGE });
    const records = page.entries.map(({ json }) => JSON.parse(json) as StoredRecord);
    const isOurs = ({ epoch, uptime }: StoredRecord) => epoch === first.epoch && uptime >= first.uptime;
    // Across a reboot only the wall clock tells a record's age.
    const ageOf = ({ epoch, uptime, wall }: StoredRecord) =>
      epoch === clock.epoch ? first.uptime - uptime : first.wall - wall;
    yield records.filter((record) => !isOurs(record) && ageOf(record) < REPLAYED);
    after = page.entries.at(-1)?.seq ?? 0;
    more = page.more && !records.some(isOurs);
  }
}

/** Runs the judge on this daemon's events, and on its agents' if it is a hub. */
export class FleetWatcher {
  readonly #judge: Judge;
  readonly #samples: VerdictSamples;
  #hub?: Hub;
  /** This run's records, until the earlier ones have been read. */
  #held?: OwnRecord[];
  #timer?: NodeJS.Timeout;
  #stopped = false;
  readonly #replayed: Promise<void>;
  readonly #context: Context;
  readonly #id: string;

  /** `records` are this run's so far, beginning with its start. `journal` is given if its past can hold an overlap. */
  constructor(context: Context, id: string, records: OwnRecord[], journal?: Journal) {
    this.#context = context;
    this.#id = id;
    this.#judge = new Judge({ ...context, witnessWait: () => (this.#hub ? this.#hub.round + 0.5 : 0) });
    this.#samples = new VerdictSamples(this.#judge, context.externalUrl);
    this.#held = records;
    this.#replayed = this.#replay(journal, records[0]);
  }

  /** Waits a moment for the journal to be read back, so that the first scrape after a restart has the overlaps. */
  async warmUp(): Promise<void> {
    await Promise.race([this.#replayed, sleep(WARM_UP_MS, undefined, { ref: false })]);
  }

  add(record: OwnRecord): void {
    if (this.#held) return void this.#held.push(record);
    this.#judge.reader.add(record);
    if (record.offset !== undefined) this.#judge.base.correction = record.offset;
    this.#reviewSoon();
  }

  async configure(sources: readonly AgentSource[] | undefined): Promise<void> {
    if (!sources) {
      this.#hub?.configure([]);
      this.#hub = undefined;
      return;
    }
    const { Hub } = await import('./hub.ts');
    this.#hub ??= new Hub(this.#context, this.#judge, this.#id, () => this.#reviewSoon());
    const hub = this.#hub;
    // The cursors are in the journal, so no agent is asked before it has been read.
    void this.#replayed.then(() => this.#hub === hub && hub.configure(sources));
  }

  status(): Pick<Status, 'agents' | 'judgements'> {
    return { agents: this.#hub?.status(), judgements: this.#judge.judgements() };
  }

  incidents(): Incident[] {
    return incidentsIn(this.#judge.judgements());
  }

  collect(samples: Samples, status: Status): void {
    this.#samples.collect(samples, status);
  }

  /** Writes down how far everything has come. */
  stop(): void {
    void this.configure(undefined);
    if (!this.#held) this.#judge.review(this.#context.host);
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  async #replay(journal: Journal | undefined, first: OwnRecord | undefined): Promise<void> {
    const { reader } = this.#judge;
    const read = async () => {
      const pages = journal && first ? earlierRecords(journal, this.#context, first) : [this.#context.history];
      for await (const records of pages) {
        if (!this.#held) return;
        for (const record of records) reader.add(record);
      }
    };
    await Promise.race([read(), sleep(REPLAY_TIMEOUT_MS, undefined, { ref: false })]).catch(() =>
      this.#context.log.warn('the journal could not be read back, so an overlap from before this start may be missed'),
    );
    // Those that are still listed are taken up again as they answer.
    for (const agent of reader.agents.values()) agent.coverage.retired = true;
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const record of held) this.add(record);
    this.#judge.review(this.#context.host);
  }

  #reviewSoon(): void {
    if (this.#stopped) return;
    this.#timer ??= setTimeout(() => {
      this.#judge.review(this.#context.host);
      this.#timer = undefined;
      if (this.#judge.isBusy) this.#reviewSoon();
    }, REVIEW_EVERY_MS).unref();
  }
}
