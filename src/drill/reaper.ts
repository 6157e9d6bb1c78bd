// A process of its own, which cleans up even after a drill that was killed with SIGKILL.
// Each line on stdin lists the members' process ids as of now. The pipe closes when the drill ends, however it ends.
import { rmSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { removeSharedMemoryOf } from './fake-clock.ts';
import { signalTree } from './process-tree.ts';

let running: number[] = [];
for await (const line of createInterface({ input: process.stdin })) running = JSON.parse(line) as number[];
for (const pid of running) {
  signalTree(pid, 'SIGKILL');
  removeSharedMemoryOf(pid);
}
const [scratchFolder] = process.argv.slice(2);
if (scratchFolder) rmSync(scratchFolder, { recursive: true, force: true });
