import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Clock } from '../../core/time.ts';
import { CLOCK, loadLibc } from './libc.ts';

/** Undefined where this kernel or container does not offer the file. */
export function readKernelFile(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return undefined;
  }
}

const ownEpoch = () => randomBytes(4).toString('hex');

/** The same for every process that reads the same CLOCK_BOOTTIME: one boot, and one time namespace offset. */
function bootEpoch(): string {
  const boot = readKernelFile('/proc/sys/kernel/random/boot_id');
  if (!boot) return ownEpoch();
  const offsets = readKernelFile('/proc/self/timens_offsets') ?? '';
  return createHash('sha256').update(`${boot} ${offsets}`).digest('hex').slice(0, 8);
}

async function open(): Promise<Clock> {
  const libc = await loadLibc();
  if (!libc) {
    return { epoch: ownEpoch(), now: () => Number(process.hrtime.bigint()) / 1e9, wall: () => Date.now() / 1000 };
  }
  return { epoch: bootEpoch(), now: () => libc.seconds(CLOCK.boottime), wall: () => libc.seconds(CLOCK.realtime) };
}

let opened: Promise<Clock> | undefined;

/**
 * This host's clocks; always the same object. Where the kernel's clocks cannot be read, `now` is Node's monotonic
 * clock in an epoch of this process alone, and `wall` has whole milliseconds.
 */
export function systemClock(): Promise<Clock> {
  opened ??= open();
  return opened;
}
