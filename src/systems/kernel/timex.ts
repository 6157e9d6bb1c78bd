import type { KernelState } from '../../clock/model.ts';
import { readKernelFile } from './clock.ts';
import type { Libc } from './libc.ts';

/** Byte offsets in struct timex, and its status bits: adjtimex(2). */
const FIELD = { offset: 8, freq: 16, maxerror: 24, esterror: 32, status: 40, tick: 88, tai: 160 };
const STATUS = { pll: 0x1, insert: 0x10, delete: 0x20, unsynchronised: 0x40, nano: 0x2000 };
const TIMEX_BYTES = 208;
/** The states in which the leap second is over, though its status bit is still set. */
const LEAP_DONE = [3, 4];
const NOMINAL_TICK = 10_000;

/** Gives undefined where seccomp refuses the call. */
export function kernelStateReader(libc: Libc): () => KernelState | undefined {
  const adjtimex = libc.bind('int adjtimex(void *)');
  return () => {
    // All zeros, so `modes` is 0: the call only reads.
    const timex = Buffer.alloc(TIMEX_BYTES);
    const state: number = adjtimex(timex);
    if (state < 0) return undefined;
    const long = (offset: number) => Number(timex.readBigInt64LE(offset));
    const has = (bit: number) => (timex.readInt32LE(FIELD.status) & bit) !== 0;
    return {
      synchronised: !has(STATUS.unsynchronised),
      maxError: long(FIELD.maxerror) / 1e6,
      estimatedError: long(FIELD.esterror) / 1e6,
      pllOffset: has(STATUS.pll) ? long(FIELD.offset) / (has(STATUS.nano) ? 1e9 : 1e6) : undefined,
      frequency: long(FIELD.freq) / 65_536e6 + (long(FIELD.tick) - NOMINAL_TICK) / NOMINAL_TICK,
      taiOffset: timex.readInt32LE(FIELD.tai) || undefined,
      leap: LEAP_DONE.includes(state) ? 0 : Number(has(STATUS.insert)) - Number(has(STATUS.delete)),
    };
  };
}

export const readClocksource = (): string | undefined =>
  readKernelFile('/sys/devices/system/clocksource/clocksource0/current_clocksource');
