import type * as Koffi from 'koffi';

/** Clock ids, from linux/time.h. */
export const CLOCK = {
  realtime: 0,
  monotonic: 1,
  monotonicRaw: 4,
  realtimeCoarse: 5,
  monotonicCoarse: 6,
  boottime: 7,
} as const;

export interface Libc {
  readonly koffi: Pick<typeof Koffi, 'errno' | 'node'>;
  bind: Koffi.LibraryHandle['func'];
  seconds(clock: number): number;
  nanoseconds(clock: number): bigint;
}

/** Structs are read as arrays of 64-bit words, which is their layout on these. */
const ARCHITECTURES = ['x64', 'arm64', 'riscv64', 'loong64'];

async function load(): Promise<Libc | undefined> {
  if (process.platform !== 'linux' || !ARCHITECTURES.includes(process.arch)) return undefined;
  const { default: koffi } = await import('koffi');
  // The process's own symbols rather than libc.so.6's: that finds musl too, and honours LD_PRELOAD.
  const symbols = koffi.load(null);
  const getTime = symbols.func('int clock_gettime(int, void *)');
  const time = new BigInt64Array(2) as BigInt64Array & [bigint, bigint];
  if (getTime(CLOCK.boottime, time) !== 0) return undefined;
  return {
    koffi,
    bind: symbols.func.bind(symbols),
    seconds(clock) {
      getTime(clock, time);
      return Number(time[0]) + Number(time[1]) / 1e9;
    },
    nanoseconds(clock) {
      getTime(clock, time);
      return time[0] * 1_000_000_000n + time[1];
    },
  };
}

let loaded: Promise<Libc | undefined> | undefined;

/** Undefined off 64-bit Linux, and where koffi, which is optional, is missing or cannot load. */
export function loadLibc(): Promise<Libc | undefined> {
  loaded ??= load().catch(() => undefined);
  return loaded;
}
