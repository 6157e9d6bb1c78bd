import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 2;

/** The items, with a turn of the event loop every few milliseconds, so that long work on them holds up no probe. */
export async function* inSlices<T>(items: Iterable<T>): AsyncGenerator<T> {
  let pausedAt = performance.now();
  for (const item of items) {
    yield item;
    if (performance.now() - pausedAt < SLICE_MS) continue;
    await nextTurn();
    pausedAt = performance.now();
  }
}
