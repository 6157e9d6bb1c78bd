import { uptime } from 'node:os';
import type { LocalReading } from '../../clock/model.ts';
import type { Bracket } from '../../core/bracket.ts';
import type { Clock, Duration } from '../../core/time.ts';
import { CLOCK, type Libc } from './libc.ts';

const TRIES = 5;
/** Three reads that take longer than this were interrupted. */
const SHARP: Duration = 20e-6;

/** One clock minus another, which is read before and after it. */
function difference(minuend: () => number, subtrahend: () => number): Bracket & { at: number } {
  let best = { lo: Number.NEGATIVE_INFINITY, hi: Number.POSITIVE_INFINITY, at: 0 };
  for (let tries = 0; tries < TRIES && best.hi - best.lo > SHARP; tries++) {
    const before = subtrahend();
    const value = minuend();
    const after = subtrahend();
    if (after - before < best.hi - best.lo) best = { lo: value - after, hi: value - before, at: after };
  }
  return best;
}

const wallAndUptime = (clock: Clock) =>
  difference(
    () => clock.wall(),
    () => clock.now(),
  );

/** The coarse clocks advance together, once a tick, so between two ticks their difference is exact. */
function coarseBase(libc: Libc): Pick<LocalReading, 'base' | 'error'> {
  for (let tries = 1; ; tries++) {
    const before = libc.nanoseconds(CLOCK.monotonicCoarse);
    const wall = libc.nanoseconds(CLOCK.realtimeCoarse);
    const after = libc.nanoseconds(CLOCK.monotonicCoarse);
    if (after === before || tries === TRIES) return { base: wall - before, error: Number(after - before) / 1e9 };
  }
}

export function kernelReading(libc: Libc, clock: Clock): LocalReading {
  const read = (id: number) => () => libc.seconds(id);
  const monotonic = read(CLOCK.monotonic);
  for (let tries = 1; ; tries++) {
    const first = coarseBase(libc);
    const slept = difference(read(CLOCK.boottime), monotonic);
    const slewed = difference(monotonic, read(CLOCK.monotonicRaw));
    const { lo, at } = wallAndUptime(clock);
    const last = coarseBase(libc);
    // A suspend must show in both `base` and `slept`, or in neither.
    if (first.base === last.base || last.error > 0 || tries === TRIES)
      return { at, wall: at + lo, ...last, slept, slewed };
  }
}

/** From any Clock, taken to count whole milliseconds. */
export function plainReading(clock: Clock): LocalReading {
  const { lo, hi, at } = wallAndUptime(clock);
  return { at, wall: at + lo, base: BigInt(Math.round(lo * 1e9)), error: hi - lo + 0.001 };
}

/** Linux without koffi: /proc/uptime runs through a suspend, in hundredths of a second, and Node's clock does not. */
export function procReading(clock: Clock): LocalReading {
  const { lo, hi } = difference(uptime, () => clock.now());
  return { ...plainReading(clock), slept: { lo, hi: hi + 0.01 } };
}
