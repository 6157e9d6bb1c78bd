import type { Clock } from '../../core/time.ts';

/** Prometheus keeps milliseconds, and drops a second value for the same one. */
const LEAST_ADVANCE = 0.002;
const CATCH_UP_SPEED = 0.5;

/**
 * Unix seconds that follow the wall clock but only rise, since a receiver drops a point older than the last. After a
 * backward step they run slow until the wall clock has caught up: standing still would make every rate huge.
 */
export function risingTime(clock: Clock): () => number {
  let last = { time: clock.wall(), at: clock.now() };
  return () => {
    const at = clock.now();
    const least = last.time + Math.max(LEAST_ADVANCE, (at - last.at) * CATCH_UP_SPEED);
    last = { time: Math.max(clock.wall(), least), at };
    return last.time;
  };
}
