import { uptime } from 'node:os';
import { systemClock } from '../systems/kernel/clock.js';
import { loadLibc } from '../systems/kernel/libc.js';
import type { Clock } from '../time/clock.js';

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
