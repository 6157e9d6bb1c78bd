import { globSync } from 'node:fs';
import { readKernelFile } from '../systems/kernel/clock.ts';

/** Empty if the process has ended since it was listed. */
const readProc = (file: string) => readKernelFile(file) ?? '';

/** Linux lists each thread's children. Elsewhere this finds none. */
const descendantsOf = (pid: number): number[] =>
  globSync(`/proc/${pid}/task/*/children`)
    .flatMap((file) => readProc(file).match(/\d+/g)?.map(Number) ?? [])
    .flatMap((child) => [child, ...descendantsOf(child)]);

const groupOf = (pid: number) => Number(/^NSpgid:\s+(\d+)/m.exec(readProc(`/proc/${pid}/status`))?.[1]);

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has already ended.
  }
}

/** Kills the descendants that have left the group which `pid` leads. Once `pid` has ended they cannot be found. */
export function killStrays(pid: number): void {
  for (const descendant of descendantsOf(pid)) if (groupOf(descendant) !== pid) send(descendant, 'SIGKILL');
}

/** Signals the process group that `pid` leads. */
export const signalGroup = (pid: number, signal: NodeJS.Signals): void => send(-pid, signal);

/** Also reaches descendants that have left the group. Only for signals that do no harm when they come twice. */
export function signalTree(pid: number, signal: 'SIGSTOP' | 'SIGCONT' | 'SIGKILL'): void {
  // A pause must begin on time, and a kill would orphan the descendants before they were found.
  if (signal === 'SIGSTOP') signalGroup(pid, signal);
  for (const descendant of descendantsOf(pid)) send(descendant, signal);
  if (signal !== 'SIGSTOP') signalGroup(pid, signal);
}
