import { formatDuration } from '../../core/duration.ts';
import type { Duration, Instant } from '../../core/time.ts';
import { count, stepInWords } from '../../findings/words.ts';
import type { Evidence } from '../../fleet/evidence.ts';
import { JournalReader } from '../../fleet/journal-reader.ts';
import { isSameJump, type Mark } from '../../fleet/model.ts';
import { timeDaemons } from '../../systems/time-daemons.ts';

/** journald reads its two clocks one after the other, and can be held up in between. */
const SMALLEST_STEP: Duration = 0.05;

/** A host sets its clock this soon after its boot, often with no message that gives the size. */
const CLOCK_SET_WITHIN: Duration = 300;
/** For a smaller step it hardly matters which side of it dates it. */
const DATED_TO: Duration = 5;

const STEP_MESSAGES = Object.values(timeDaemons).flatMap(({ stepMessages = [] }) => stepMessages);

interface Boot {
  host: string;
  readings: { at: Instant; wall: number }[];
  announced: { at: Instant; size: Duration; writer: string }[];
  suspends: Instant[];
}

type Jump = Pick<Mark, 'type' | 'text'> & {
  at: Instant;
  size: Duration;
  /** The earliest that it can have been, where that is well before `at`. */
  since?: Instant;
  /** The clock is taken to have been right after it. */
  corrects?: boolean;
};

function jumpsOf({ readings, announced, suspends }: Boot): Jump[] {
  const jumps: Jump[] = [];
  const baseOf = ({ at, wall }: Boot['readings'][number]) => wall - at;
  for (const [index, reading] of readings.entries()) {
    const before = readings[index - 1];
    const size = before ? baseOf(reading) - baseOf(before) : 0;
    if (!before || Math.abs(size) < SMALLEST_STEP) continue;
    const { at } = reading;
    // CLOCK_MONOTONIC stands still in a suspend, which looks like a step forward.
    if (size > 0 && suspends.some((suspend) => Math.abs(suspend - at) < 10)) {
      jumps.push({ type: 'suspend', at, size, text: `was suspended for ${formatDuration(size)}` });
      continue;
    }
    const when = at - before.at > 1 ? `, at most ${formatDuration(at - before.at)} earlier` : '';
    const writer = announced.find((step) => isSameJump(step, { at, size }))?.writer;
    const text = `${stepInWords(size)} (${writer ? `by ${writer}` : `by the log's timestamps${when}`})`;
    const corrects = writer !== undefined || at < CLOCK_SET_WITHIN;
    jumps.push({ type: 'step', at, size, text, corrects, since: writer ? undefined : before.at });
  }
  // Some daemons log one step twice.
  for (const { at, size, writer } of announced) {
    if (jumps.some((jump) => isSameJump(jump, { at, size }))) continue;
    jumps.push({ type: 'step', at, size, text: `${stepInWords(size)} (by ${writer})`, corrects: true });
  }
  return jumps.sort((a, b) => a.at - b.at);
}

/**
 * How far ahead the clock is taken to be at the end of the log. A log cannot show which side of a step was right. A time
 * daemon's step, or one just after the boot, is taken to correct the clock, and any other to put it wrong.
 */
const errorAfter = (jumps: readonly Jump[]): Duration =>
  jumps.reduce((error, { type, size, corrects }) => (corrects ? 0 : type === 'step' ? error + size : error), 0);

/** If the clock was right on the other side of a step, the step came its own size earlier or later. */
function withDoubt({ corrects, ...jump }: Jump): Jump {
  const { type, at, size, since = at } = jump;
  if (type !== 'step' || at < CLOCK_SET_WITHIN) return jump;
  const earlierBy = Math.max(0, corrects ? size : -size);
  const doubt = `; dated by the clock as it read ${corrects ? 'after' : 'before'})`;
  return {
    ...jump,
    since: since - earlierBy,
    text: Math.abs(size) < DATED_TO ? jump.text : jump.text.slice(0, -1) + doubt,
  };
}

/** journalctl writes them as strings of digits, in microseconds. */
const secondsIn = (field: unknown): number =>
  (typeof field === 'string' || typeof field === 'number') && /^\d{1,17}$/.test(String(field))
    ? Number(field) / 1e6
    : Number.NaN;

function parse(line: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(line) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Finds a host's clock steps in the output of `journalctl -o json`. No message is copied into the report. */
export class Journald {
  entries = 0;
  #unreadable = 0;
  readonly #boots = new Map<string, Boot>();

  /** Takes whole lines. Returns false, having kept nothing, if this is no such output. */
  read(block: string): boolean {
    if (this.entries === 0 && !block.includes('"__MONOTONIC_TIMESTAMP"')) return false;
    for (const line of block.split('\n')) if (line.trim() !== '' && !this.#add(parse(line) ?? {})) this.#unreadable++;
    return this.entries > 0;
  }

  addTo(evidence: Evidence, name: string): void {
    const readers = new Map<string, JournalReader>();
    for (const [id, boot] of this.#boots) {
      const host = boot.host || name;
      const readings = boot.readings.sort((a, b) => a.at - b.at);
      const jumps = jumpsOf(boot);
      // The log's monotonic clock leaves out suspends, which would shift the dates of all that came before one.
      const suspends = jumps.filter(({ type }) => type === 'suspend');
      const uptime = (at: Instant) => suspends.reduce((sum, each) => sum + (each.at <= at ? each.size : 0), at);
      const base = evidence.base(`journald ${id}`);
      for (const { at, wall } of readings.slice(-1)) base.seeWall(uptime(at), wall - errorAfter(jumps));
      const ends = [...readings.slice(0, 1), ...readings.slice(-1)].map(({ at }) => ({ base, at: uptime(at) }));
      for (const end of ends)
        readers
          .getOrInsertComputed(host, () => new JournalReader(evidence, { record: 'the system log' }))
          .advance(host, end);
      for (const { at, since = at, ...jump } of jumps.map(withDoubt))
        evidence.hostLane(host).marks.push({ ...jump, base, at: uptime(at), since: uptime(since) });
    }
    for (const reader of readers.values()) reader.finish();
    if (this.#unreadable > 0) evidence.gaps.push(`${name}: ${count(this.#unreadable, 'line')} could not be read.`);
  }

  #add(entry: Record<string, unknown>): boolean {
    const at = secondsIn(entry.__MONOTONIC_TIMESTAMP);
    const wall = secondsIn(entry.__REALTIME_TIMESTAMP);
    const { _BOOT_ID: id, _HOSTNAME: host, MESSAGE: message } = entry;
    const writer = entry.SYSLOG_IDENTIFIER ?? entry._COMM ?? '';
    // journalctl writes a field that is repeated, or is not text, as an array.
    if (!(at >= 0 && wall > 0) || typeof id !== 'string' || !(typeof writer === 'string' || Array.isArray(writer)))
      return false;
    this.entries++;
    const boot = this.#boots.getOrInsertComputed(id, () => ({ host: '', readings: [], announced: [], suspends: [] }));
    // A host is often called localhost early in its boot.
    if (typeof host === 'string') boot.host = host;
    boot.readings.push({ at, wall });
    if (typeof message !== 'string' || typeof writer !== 'string') return true;
    if (writer === 'kernel' && message.startsWith('PM: suspend')) boot.suspends.push(at);
    for (const { program, pattern, unit } of STEP_MESSAGES) {
      const size = program === writer ? pattern.exec(message)?.[1] : undefined;
      if (Number.isFinite(Number(size))) boot.announced.push({ at, size: Number(size) * unit, writer });
    }
    return true;
  }
}
