import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

// V8's defaults suit a busy server. Most daemons are agents that idle, on every host of a fleet.

/** A daemon is busy once it uses this share of a core. */
const BUSY = 0.02;
const CHECK_MS = 2000;
/** The young generation may double while it is under this share of the old one. */
const YOUNG_SHARE = 1 / 6;

/** The optimising compilers take 9 MiB once they have run, and loading modules is enough to make them run. */
export const stopOptimising = (): void => setFlagsFromString('--no-maglev --no-turbofan');

export function optimiseOnceBusy(): void {
  let before = process.threadCpuUsage();
  const timer = setInterval(() => {
    const { user, system } = process.threadCpuUsage(before);
    before = process.threadCpuUsage();
    if ((user + system) / 1000 < BUSY * CHECK_MS) return;
    clearInterval(timer);
    setFlagsFromString('--maglev --turbofan');
  }, CHECK_MS).unref();
}

/**
 * Under steady work V8 would grow any daemon's young generation to 64 MiB, and its old one fourfold. Only one with
 * thousands of members or agents gains from that room. Once Node runs, the rate of growth can be set, but not a limit.
 */
export function keepHeapInProportion(): void {
  let mayGrow = false;
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=50');
  new PerformanceObserver(() => {
    const spaces = getHeapSpaceStatistics();
    const size = (name: string) => spaces.find(({ space_name }) => space_name === name)?.space_size ?? 0;
    if (mayGrow === size('new_space') < YOUNG_SHARE * size('old_space')) return;
    mayGrow = !mayGrow;
    setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  }).observe({ type: 'gc' });
}

/** A user's own pattern, such as `(\w+-?)+_`, can backtrack for years. V8 then runs it again in linear time. */
export const limitBacktracking = (): void =>
  setFlagsFromString('--enable-experimental-regexp-engine-on-excessive-backtracks');
