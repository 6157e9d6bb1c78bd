import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { debian } from './packages.ts';
import { scratchFile } from './processes.ts';

export const libfaketime = debian('libfaketime');

/** A wall clock for the processes started with its `env`, `offset` seconds ahead. The machine's clock is untouched. */
export function fakeClock(offset = 0, library = 'libfaketimeMT.so.1') {
  const spell = (seconds) => `${seconds < 0 ? '' : '+'}${seconds}\n`;
  const file = scratchFile('offset', spell(offset));
  const [libraries] = libfaketime.env.LD_LIBRARY_PATH.split(':');
  return {
    env: {
      // With libc after it, servers that use jemalloc do not hang at start.
      LD_PRELOAD: `${join(libraries, 'faketime', library)} libc.so.6`,
      FAKETIME_DONT_FAKE_MONOTONIC: '1',
      // With it on, timed waits on a condition variable spin.
      FAKETIME_FORCE_MONOTONIC_FIX: '0',
      FAKETIME_NO_CACHE: '1',
      FAKETIME_TIMESTAMP_FILE: file,
    },
    set(seconds) {
      writeFileSync(`${file}.new`, spell(seconds));
      renameSync(`${file}.new`, file);
    },
  };
}
