import { existsSync, readFileSync, renameSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import type { Duration } from '../core/time.ts';
import { UserError } from '../core/user-error.ts';

export const INSTALL_LIBFAKETIME =
  'libfaketime was not found. On Linux, install it with "apt-get install libfaketime" or "dnf install libfaketime", or name its libfaketimeMT.so.1 with --libfaketime';

/** The build for programs with threads. */
const LIBRARY = 'faketime/libfaketimeMT.so.1';
const FOLDERS = [`/usr/lib/${machine()}-linux-gnu`, '/usr/lib64', '/usr/lib', '/usr/local/lib'];

export function findLibfaketime(given?: string): string | undefined {
  if (given === undefined) return FOLDERS.map((folder) => join(folder, LIBRARY)).find(existsSync);
  if (statSync(given, { throwIfNoEntry: false })?.isFile()) return given;
  throw new UserError('--libfaketime: there is no such file');
}

/**
 * Copies libfaketime into `folder` without its `clock_nanosleep`, and returns the copy's path. In 0.9.10, which
 * Debian 12 ships, that function breaks a sleep on the monotonic clock, and with it `time.sleep` from Python 3.11 on.
 * The first mention of the name is in the table of symbols. With that misspelt, programs get libc's own function.
 */
export function copyLibfaketime(library: string, folder: string): string {
  const bytes = readFileSync(library);
  const symbol = bytes.indexOf('\0clock_nanosleep\0');
  if (symbol >= 0) bytes.write('_', symbol + 1);
  const copy = join(folder, 'libfaketime.so');
  writeFileSync(copy, bytes);
  return copy;
}

/** libfaketime makes two files of shared memory for a process, and leaves them behind if that is killed. */
export function removeSharedMemoryOf(pid: number): void {
  for (const file of [`faketime_shm_${pid}`, `sem.faketime_sem_${pid}`]) {
    try {
      unlinkSync(join('/dev/shm', file));
    } catch {
      // It made none, or removed them itself.
    }
  }
}

/** A wall clock for the processes that are started with its `env`. The machine's clock is not touched. */
export class FakeClock {
  readonly env: Record<string, string>;
  readonly #file: string;

  /** libfaketime reads the offset from `file` each time that the process asks for the time. */
  constructor(library: string, file: string) {
    this.#file = file;
    this.env = {
      // With libc after it, programs that use jemalloc do not hang at start.
      LD_PRELOAD: `${library} libc.so.6`,
      FAKETIME_DONT_FAKE_MONOTONIC: '1',
      // With it on, timed waits on a condition variable spin.
      FAKETIME_FORCE_MONOTONIC_FIX: '0',
      FAKETIME_NO_CACHE: '1',
      FAKETIME_TIMESTAMP_FILE: file,
    };
    this.set(0);
  }

  /** Puts it that far ahead of the machine's clock. The rename keeps a reader from seeing half a file. */
  readonly set = (offset: Duration): void => {
    writeFileSync(`${this.#file}.new`, `${offset < 0 ? '' : '+'}${offset.toFixed(6)}\n`);
    renameSync(`${this.#file}.new`, this.#file);
  };
}
