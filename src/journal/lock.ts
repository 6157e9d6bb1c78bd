import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { access, open, readdir, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../core/user-error.ts';

export interface Lock {
  /** False once the folder has been removed or replaced. */
  held(): Promise<boolean>;
  release(): Promise<void>;
}

const ATTEMPTS = 5;

async function answers(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    // A frozen holder's backlog fills up, and connecting then fails in another way.
    return !['ECONNREFUSED', 'ENOENT', 'ECONNRESET'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    socket.destroy();
  }
}

/** Listens first and looks for others second, so of two that start together at least one sees the other. */
async function tryLock(folder: string): Promise<Lock | undefined> {
  const handle = await open(folder, 'r');
  // A socket's path may have only about 100 bytes.
  const base = process.platform === 'linux' ? `/proc/self/fd/${handle.fd}` : folder;
  const name = `${randomBytes(6).toString('hex')}.lock`;
  const server = createServer((socket) => socket.destroy()).unref();
  const lock: Lock = {
    held: () =>
      access(join(folder, name)).then(
        () => true,
        () => false,
      ),
    async release() {
      server.close();
      await handle.close();
    },
  };
  let alone = false;
  try {
    await once(server.listen({ path: join(base, name), readableAll: true, writableAll: true }), 'listening');
    for (const other of await readdir(folder)) {
      if (other === name || !/^[0-9a-f]{12}\.lock$/.test(other)) continue;
      if (await answers(join(base, other))) return undefined;
      await rm(join(folder, other), { force: true });
    }
    alone = await lock.held();
    return alone ? lock : undefined;
  } finally {
    if (!alone) await lock.release();
  }
}

/**
 * Makes this the folder's only writer. The lock is a listening socket in the folder: the kernel ends it with the
 * process however that dies, it names no process id, and it reaches across containers that share the volume.
 */
export async function lockFolder(folder: string): Promise<Lock> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt > 0) await sleep(Math.random() * 100 * attempt);
    const lock = await tryLock(folder);
    if (lock) return lock;
  }
  throw new UserError(
    `another skewwatch keeps its journal in ${folder}; stop it, or give this one its own --storage.path and --web.listen-address`,
  );
}
