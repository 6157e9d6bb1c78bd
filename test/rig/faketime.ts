import { join } from 'node:path';
import { FakeClock } from '../../src/drill/fake-clock.ts';
import { debian } from './packages.ts';
import { scratchFolder } from './processes.ts';

export const libfaketime = debian('libfaketime');

export const libfaketimePath = (library = 'libfaketimeMT.so.1') =>
  join(libfaketime.env.LD_LIBRARY_PATH.split(':')[0], 'faketime', library);

/** A wall clock for the processes started with its `env`, `offset` seconds ahead. The machine's clock is untouched. */
export function fakeClock(offset = 0, library = undefined) {
  const clock = new FakeClock(libfaketimePath(library), join(scratchFolder(), 'offset'));
  clock.set(offset);
  return clock;
}
