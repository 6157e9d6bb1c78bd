import { globSync, readFileSync } from 'node:fs';

/** Linux lists each thread's children. Elsewhere this finds none. */
function descendantsOf(pid: number): number[] {
  return globSync(`/proc/${pid}/task/*/children`).flatMap((file) => {
    try {
      const children = readFileSync(file, 'utf8').match(/\d+/g)?.map(Number) ?? [];
      return children.flatMap((child) => [child, ...descendantsOf(child)]);
    } catch {
      // The thread ended after it was listed.
      return [];
    }
  });
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has already ended.
  }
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
