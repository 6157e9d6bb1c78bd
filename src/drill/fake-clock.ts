import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { join, resolve } from 'node:path';
import type { Duration } from '../core/time.ts';
import { UserError } from '../core/user-error.ts';

export const INSTALL_LIBFAKETIME =
  'libfaketime was not found. On Linux, install it with "apt-get install libfaketime" or "dnf install libfaketime", or name its libfaketimeMT.so.1 with --libfaketime';

/** The build for programs with threads. */
const LIBRARY = 'faketime/libfaketimeMT.so.1';

export function findLibfaketime(given?: string): string | undefined {
  if (given !== undefined) {
    if (!existsSync(given)) throw new UserError('--libfaketime: there is no such file');
    if (/[\s:]/.test(resolve(given)))
      throw new UserError('--libfaketime: the loader cannot take a path with a space or a colon');
    return resolve(given);
  }
  const folders = [`/usr/lib/${machine()}-linux-gnu`, '/usr/lib64', '/usr/lib', '/usr/local/lib'];
  return folders.map((folder) => join(folder, LIBRARY)).find(existsSync);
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
