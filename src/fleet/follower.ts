import { intersect, widen } from '../core/bracket.ts';
import { EXCHANGES_CONSIDERED } from '../core/placement.ts';
import type { Duration, Instant, Timed } from '../core/time.ts';
import type { AgentStatus } from '../daemon/model.ts';
import type { AgentEvent, Cursor, FeedReply } from '../journal/model.ts';
import { isUsable } from './feed-reply.ts';
import { agentKey, anchorOf, CHECKPOINT, type JournalReader } from './journal-reader.ts';
import type { Judge } from './judge.ts';
import type { ClusterLabels, Exchange } from './model.ts';

/** An offset that has moved by more than this shows a freeze or a slew, and the exchanges around it are kept. */
const OFFSET_GRAIN: Duration = 0.005;

/** An exchange that follows another at once is slow, since both sides are still busy with the first. */
const SECOND_LOOK: Duration = 0.2;

/**
 * Takes one agent's replies into a hub's evidence and its journal, with no I/O. Of the exchanges, only those around an
 * event are written down: they are all that placing it needs.
 */
export class Follower {
  readonly name: string;
  readonly cluster?: ClusterLabels;
  #last?: Pick<AgentStatus, 'status' | 'exchange'>;
  /** The last few exchanges that are not in the journal, oldest first. */
  #unwritten: Exchange[] = [];
  #written?: Exchange;
  /** How many of the next exchanges are to be written, because an event came just before them. */
  #owed = 0;
  #complete = false;
  #asksAgain = false;
  readonly #judge: Judge;
  readonly #emit: (event: AgentEvent) => void;

  constructor(name: string, cluster: ClusterLabels | undefined, judge: Judge, emit: (event: AgentEvent) => void) {
    this.name = name;
    this.cluster = cluster;
    this.#judge = judge;
    this.#emit = emit;
  }

  get #reader(): JournalReader {
    return this.#judge.reader.agent(this.name, this.cluster);
  }

  get cursor(): Cursor | undefined {
    return this.#judge.reader.agents.get(agentKey(this.name, this.cluster))?.cursor;
  }

  get watchesMembers(): boolean {
    return (this.#last?.status?.elections.length ?? 0) > 0;
  }

  /**
   * How soon to ask again at the latest. An exchange that told of an edge may have been too slow to prove a short overlap,
   * which would then wait a whole interval for the next.
   */
  get asksAgainIn(): Duration {
    return this.#asksAgain ? SECOND_LOOK : Infinity;
  }

  take({ sent, received, value: { status, records, more, missed } }: Timed<FeedReply>): void {
    const { host, epoch, uptime, wall } = status;
    const exchange = { host, epoch, uptime, wall, sent, received };
    const reader = this.#reader;
    const written = this.#written;
    const hasMoved = written?.epoch !== epoch || !intersect(widen(anchorOf(written), OFFSET_GRAIN), anchorOf(exchange));
    reader.coverage.retired = false;
    if (records.length > 0 || missed || hasMoved) {
      this.#flush(received);
      this.#owed = EXCHANGES_CONSIDERED;
    }
    // These two bear on how the records are read, so they go first.
    const isRewound = this.#last?.exchange?.epoch === epoch && uptime < this.#last.exchange.uptime;
    if (missed || isRewound) this.#write(received, { exchange, missed: true });
    for (const record of records)
      if (isUsable(record)) this.#emit({ type: 'relayed', ...this.#stamp(received), record });
    this.#complete = !more;
    // Only once: in a longer burst, one busy moment could slow all the exchanges that may place the edge.
    this.#asksAgain = !this.#asksAgain && records.some(({ event }) => event.type === 'tenure');
    const isDue = this.watchesMembers && received - (written?.received ?? 0) > CHECKPOINT;
    if (this.#owed > 0 || isDue) {
      this.#owed = Math.max(0, this.#owed - 1);
      const newest = records.at(-1);
      const cursor = newest ? { epoch: newest.epoch, uptime: newest.uptime } : reader.cursor;
      this.#write(received, { exchange, cursor, complete: this.#complete || undefined });
    } else {
      reader.exchange(this.#judge.base, exchange);
      if (this.#unwritten.push(exchange) > EXCHANGES_CONSIDERED) this.#unwritten.shift();
    }
    // Its present would seem to follow on from the last record read, and the events between would come too late.
    if (more) return;
    reader.observe(status);
    this.#last = { status, exchange };
  }

  /** The agent gave no answer. It may stay out of reach, so its last exchanges are written down. */
  miss(now: Instant): void {
    this.#asksAgain = false;
    this.#flush(now);
  }

  /** The hub follows it again, so what is known of it is kept however long it stays silent. */
  resume(): void {
    const reader = this.#judge.reader.agents.get(agentKey(this.name, this.cluster));
    if (reader) reader.coverage.retired = false;
  }

  /** The hub follows it no more. Its evidence stays a little longer. */
  retire(now: Instant): void {
    this.miss(now);
    const reader = this.#judge.reader.agents.get(agentKey(this.name, this.cluster));
    if (reader) reader.coverage.retired = true;
  }

  status(now: Instant, freshFor: Duration): AgentStatus {
    const heardAt = this.#last?.exchange?.received ?? -Infinity;
    return { name: this.name, cluster: this.cluster, ...this.#last, fresh: now - heardAt <= freshFor };
  }

  #flush(now: Instant): void {
    for (const exchange of this.#unwritten.splice(0))
      this.#write(now, { exchange, cursor: this.cursor, complete: this.#complete || undefined });
  }

  #stamp(at: Instant) {
    return { at, agent: this.name, cluster: this.cluster };
  }

  #write(at: Instant, detail: { exchange: Exchange; missed?: true; complete?: true; cursor?: Cursor }): void {
    this.#written = detail.exchange;
    this.#emit({ type: 'exchange', ...this.#stamp(at), ...detail });
  }
}
