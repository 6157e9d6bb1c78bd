import { setTimeout as sleep } from 'node:timers/promises';
import type { Duration, Instant } from '../../core/time.ts';
import type { Report } from '../../findings/model.ts';
import { atLeast, describe, subject } from '../../findings/words.ts';
import { Evidence } from '../../fleet/evidence.ts';
import { JournalReader } from '../../fleet/journal-reader.ts';
import { merge } from '../../fleet/merge.ts';
import { isSplitBrain } from '../../fleet/model.ts';
import type { StoredRecord } from '../../journal/model.ts';
import { reportOn } from '../../report/findings.ts';
import { readerNow } from '../../report/sources/daemon-api.ts';
import { type Cast, STEP } from './cast.ts';
import { FIRST_LIFETIME, LIFETIME } from './tokens.ts';

const LEASE: Duration = 30;
const STEPS_AT: Duration = 16;
/** The late site drops the first token at 45 s. */
const ENDS_AT: Duration = 48;
const REPEAT_EVERY: Duration = 300;
const KEPT_BETWEEN_PLAYS = 200;

/** What a journal record is worth saying in the terminal, if anything, and what it is news about. */
function newsOf({ host, event }: Omit<StoredRecord, 'seq'>): [topic: string, text: string] | undefined {
  if (event.type === 'relayed') return newsOf(event.record);
  if (event.type === 'overlap') {
    const { members, proven, ongoing, length } = event.overlap;
    const bounds = ongoing ? '' : `, for at least ${atLeast(length)}`;
    return proven
      ? [`overlap ${ongoing}`, `${members.join(' and ')} both ${ongoing ? 'lead' : 'led'} ${event.election}${bounds}`]
      : undefined;
  }
  if (event.type !== 'step' && event.type !== 'prediction' && event.type !== 'violation') return undefined;
  const name = 'member' in event ? event.member : host;
  const topic = `${event.type} ${name} ${'atLeast' in event && event.atLeast} ${'size' in event && event.size > 0}`;
  return [topic, subject(name, describe(event) ?? { text: '' })];
}

/** Plays both incidents, and tells what the hub makes of them. */
export class Story {
  readonly #records: StoredRecord[] = [];
  readonly #told = new Set<string>();
  #began: Instant = performance.now() / 1000;
  #term = 0;
  #isPlaying = true;
  readonly #cast: Cast;

  constructor(cast: Cast) {
    this.#cast = cast;
  }

  /** How far the story has come, for the page. */
  get progress(): string {
    if (!this.#isPlaying) return 'The story is over.';
    const second = Math.round(this.#elapsed);
    return `The story is still playing: second ${second} of ${ENDS_AT}. node-a's clock steps at second ${STEPS_AT}, and two members lead at second ${LEASE + 1}.`;
  }

  get #elapsed(): Duration {
    return performance.now() / 1000 - this.#began;
  }

  /** Returns whether skewwatch caught both incidents, and raised no alarm on the sound lease. */
  async play(): Promise<boolean> {
    const { nodeA, pairs } = this.#cast;
    this.#began = performance.now() / 1000;
    this.#isPlaying = true;
    this.#told.clear();
    const since = readerNow();
    this.#say('An agent on node-a watches a, and one on node-b watches b. Only their hub sees both.');
    this.#say(`Three sites check tokens. The clock of us is 40 s behind, and that of ap is 25 s ahead.`);
    this.#say(
      `Tokens live ${LIFETIME} s here, and the first only ${FIRST_LIFETIME} s, so that the story fits in a minute.`,
    );
    this.#term++;
    for (const { a } of pairs) a.take(this.#term, LEASE);
    this.#say(`a takes two ${LEASE} s leases. It checks billing against its wall clock, which is ${STEP} s ahead,`);
    this.#say('and billing-monotonic against its monotonic clock.');
    await this.#until(STEPS_AT);
    nodeA.ahead -= STEP;
    this.#say(`NTP steps node-a's clock back ${STEP} s.`);
    await this.#until(LEASE);
    this.#say(`Both leases end in the database. By its wall clock, a has ${STEP} s of billing left.`);
    await this.#until(LEASE + 1);
    this.#term++;
    for (const { b } of pairs) b.take(this.#term, Infinity);
    this.#say('b takes both leases. The database is right throughout: it names one holder.');
    await this.#until(ENDS_AT);
    this.#isPlaying = false;
    return this.#conclude(this.#report(since));
  }

  /** Waits, and puts the hosts back as the story found them. */
  async rewind(): Promise<void> {
    await this.#until(REPEAT_EVERY - 20);
    this.#say(`To play it again, node-a's clock is put ${STEP} s ahead, and b will hand the leases back.`);
    this.#cast.nodeA.ahead += STEP;
    await this.#until(REPEAT_EVERY - 1);
    for (const { b } of this.#cast.pairs) b.release();
    await this.#until(REPEAT_EVERY);
    this.#records.splice(0, this.#records.length - KEPT_BETWEEN_PLAYS);
  }

  #say(text: string): void {
    console.log(`${this.#elapsed.toFixed(1).padStart(6)} s  ${text}`);
  }

  /** Tells what the hub writes down meanwhile. */
  async #until(second: Duration): Promise<void> {
    for (let left = 1; left > 0; left = second - this.#elapsed) {
      const { entries } = await this.#cast.hub.journal.read({ after: this.#records.at(-1)?.seq ?? 0, limit: 1000 });
      for (const { json } of entries) {
        const record = JSON.parse(json) as StoredRecord;
        this.#records.push(record);
        const [topic, text] = newsOf(record) ?? [];
        if (topic && !this.#told.has(topic)) this.#say(`  skewwatch: ${text}`);
        if (topic) this.#told.add(topic);
      }
      await sleep(Math.min(left, 0.1) * 1000);
    }
  }

  #report(from: number): Report {
    const evidence = new Evidence();
    const reader = new JournalReader(evidence);
    for (const record of this.#records) reader.add(record);
    reader.finish({ sent: readerNow(), value: this.#cast.hub.status(), received: readerNow() });
    return reportOn(merge(evidence, { from }));
  }

  #conclude({ findings, timeline }: Report): boolean {
    for (const { headline, details } of findings.filter(({ level }) => level === 'critical')) {
      console.log(`\n${[headline, ...details].join('\n  ')}`);
    }
    const group = (name: string) => timeline.groups.find((known) => known.name === name);
    const split = (name: string) => group(name)?.overlaps.some(isSplitBrain);
    const violators = group('tokens')?.lanes.filter(({ marks }) => marks.some(({ type }) => type === 'violation'));
    const survived =
      !split('billing-monotonic') && group('billing-monotonic')?.lanes.every(({ tenures }) => tenures.length > 0);
    if (survived) console.log('\nIn billing-monotonic the same step did no harm: a stopped on time, before b began.');
    return Boolean(split('billing') && survived && violators?.map(({ name }) => name).join() === 'ap,us');
  }
}
