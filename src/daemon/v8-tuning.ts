import { setFlagsFromString } from 'node:v8';
import type { Config } from '../config/schema.ts';

// V8's defaults suit a busy server. Most daemons are agents that idle, on every host of a fleet.

/** A daemon is busy once it uses this share of a core. */
const BUSY = 0.02;
const CHECK_MS = 2000;
const MANY_MEMBERS = 20;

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
 * Under scrapes V8 would grow its young generation to 48 MiB and its old one fourfold. Only a daemon with many members
 * gains from some of that room, since one reading of its metrics does not fit in the smallest young generation.
 */
export function sizeHeapFor({ elections, ttl, agents }: Pick<Config, 'elections' | 'ttl' | 'agents'>): void {
  const isLarge =
    agents !== undefined ||
    elections.some(({ discovery }) => discovery) ||
    [...elections, ...ttl].flatMap(({ members }) => members).length > MANY_MEMBERS;
  setFlagsFromString(`--semi-space-growth-factor=${isLarge ? 2 : 1} --heap-growing-percent=50`);
}

/** A user's own pattern, such as `(\w+-?)+_`, can backtrack for years. V8 then runs it again in linear time. */
export const limitBacktracking = (): void =>
  setFlagsFromString('--enable-experimental-regexp-engine-on-excessive-backtracks');
