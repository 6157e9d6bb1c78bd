import type { ClockConfig } from '../../config/clock.js';
import type { ClockStatus } from '../../model/clock.js';
import type { Context, Watcher } from '../context.js';

export interface ClockWatcher extends Watcher<ClockStatus> {
  /** Changes the sources. Step detection and its counters go on. */
  reconfigure(config: ClockConfig): void | Promise<void>;
}

export async function watchClock(_config: ClockConfig, _context: Context): Promise<ClockWatcher> {
  return { collect() {}, status: () => ({ sources: [] }), reconfigure() {}, stop() {} };
}
