import { formatDuration } from '../../core/duration.ts';
import type { Duration, Instant } from '../../core/time.ts';
import { count, stepInWords } from '../../findings/words.ts';
import type { Evidence } from '../../fleet/evidence.ts';
import { JournalReader } from '../../fleet/journal-reader.ts';
import { isSameJump, type Mark } from '../../fleet/model.ts';
import { timeDaemons } from '../../systems/time-daemons.ts';

/** journald reads its two clocks one after the other, and can be held up in between. */
const SMALLEST_STEP: Duration = 0.05;

const STEP_MESSAGES = Object.values(timeDaemons).flatMap(({ stepMessages = [] }) => stepMessages);

interface Boot {
  host: string;
  readings: { at: Instant; wall: number }[];
  announced: { at: Instant; size: Duration; writer: string }[];
  suspends: Instant[];
}

type Jump = Pick<Mark, 'type' | 'text'> & { at: Instant; size: Duration };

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
    const source = writer ? `by ${writer}` : `by the log's timestamps${when}`;
    jumps.push({ type: 'step', at, size, text: `${stepInWords(size)} (${source})` });
  }
  // Some daemons log one step twice.
  for (const { at, size, writer } of announced) {
    if (jumps.some((jump) => isSameJump(jump, { at, size }))) continue;
    jumps.push({ type: 'step', at, size, text: `${stepInWords(size)} (by ${writer})` });
  }
  return jumps;
}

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
      // Its monotonic clock leaves out suspends, so it is not a daemon's uptime even in the same boot.
      const base = evidence.base(`journald ${id}`);
      for (const { at, wall } of readings.slice(-1)) base.seeWall(at, wall);
      const ends = [...readings.slice(0, 1), ...readings.slice(-1)].map(({ at }) => ({ base, at }));
      for (const end of ends)
        readers
          .getOrInsertComputed(host, () => new JournalReader(evidence, { record: 'the system log' }))
          .advance(host, end);
      for (const jump of jumpsOf(boot)) evidence.hostLane(host).marks.push({ base, ...jump });
    }
    for (const reader of readers.values()) reader.finish();
    if (this.#unreadable > 0) evidence.gaps.push(`${name}: ${count(this.#unreadable, 'line')} could not be read.`);
  }

  #add(entry: Record<string, unknown>): boolean {
    const at = Number(entry.__MONOTONIC_TIMESTAMP) / 1e6;
    const wall = Number(entry.__REALTIME_TIMESTAMP) / 1e6;
    const { _BOOT_ID: id, _HOSTNAME: host, MESSAGE: message } = entry;
    if (!Number.isFinite(at + wall) || typeof id !== 'string') return false;
    this.entries++;
    const boot = this.#boots.getOrInsertComputed(id, () => ({ host: '', readings: [], announced: [], suspends: [] }));
    // A host is often called localhost early in its boot.
    if (typeof host === 'string') boot.host = host;
    boot.readings.push({ at, wall });
    if (typeof message !== 'string') return true;
    const writer = String(entry.SYSLOG_IDENTIFIER ?? entry._COMM);
    if (writer === 'kernel' && message.startsWith('PM: suspend')) boot.suspends.push(at);
    for (const { program, pattern, unit } of STEP_MESSAGES) {
      const size = program === writer ? pattern.exec(message)?.[1] : undefined;
      if (size !== undefined) boot.announced.push({ at, size: Number(size) * unit, writer });
    }
    return true;
  }
}
