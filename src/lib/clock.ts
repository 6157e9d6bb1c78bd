import { uptime } from 'node:os';
import type { Clock, Duration } from '../core/time.ts';
import { systemClock } from '../systems/kernel/clock.ts';
import { loadLibc } from '../systems/kernel/libc.ts';

/** `now` is in seconds, never steps and runs through a suspend. `wall` is Unix seconds. */
export type Clocks = Pick<Clock, 'now' | 'wall'>;

/** Twice the grain of /proc/uptime. */
const SMALLEST_SUSPEND = 0.02;

/** Adds to a fine clock that stops in a suspend the time that a coarse one, which does not, has gained on it. */
export function throughSuspend(fine: () => number, coarse: () => number): () => number {
  let slept = coarse() - fine();
  return () => {
    const gained = coarse() - fine();
    if (gained > slept + SMALLEST_SUSPEND) slept = gained;
    return fine() + slept;
  };
}

/** CLOCK_BOOTTIME. Without the optional native module it is rebuilt from /proc/uptime, since a lease depends on it. */
export async function hostClocks(): Promise<Clocks> {
  const clock = await systemClock();
  if (process.platform !== 'linux' || (await loadLibc())) return clock;
  return { now: throughSuspend(clock.now, uptime), wall: clock.wall };
}

/** What a clock reads, in Unix seconds. True time is within `errorBound` seconds of it; absent means unknown. */
export interface TimeReading {
  now: number;
  errorBound?: Duration;
}
