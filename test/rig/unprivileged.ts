import { execFile } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync, mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { cache } from './packages.ts';
import { onStop, scratchFolder, start } from './processes.ts';

const NOBODY = 65_534;
const isRoot = process.getuid?.() === 0;

let mirror;

/** Root's cache lies in a home folder that no other user can enter, so the bundles are copied out of it. */
async function mirrored(bundles) {
  if (!mirror) {
    mirror = { folder: scratchFolder(), copies: new Map() };
    onStop(() => {
      mirror = undefined;
    });
  }
  const { folder, copies } = mirror;
  for (const { root } of bundles) {
    if (!copies.has(root)) {
      const copy = promisify(execFile)('cp', ['-a', '--reflink=auto', root, folder]);
      copies.set(
        root,
        copy.then(() => chmodSync(join(folder, basename(root)), 0o755)),
      );
    }
    await copies.get(root);
  }
  return folder;
}

/** For programs that refuse to run as root. Under root they run as nobody; under any other user, as that user. */
export async function unprivileged(bundles) {
  const place = isRoot ? await mirrored(bundles) : cache;
  const ids = isRoot ? { uid: NOBODY, gid: NOBODY } : {};
  const moved = (text) => text.replaceAll(cache, place);
  function give(path, mode) {
    chmodSync(path, mode);
    if (isRoot) chownSync(path, NOBODY, NOBODY);
    return path;
  }
  const home = join(scratchFolder(), 'home');
  mkdirSync(home);
  give(home, 0o700);
  const user = {
    /** A folder that the user owns. */
    home,
    /** Where the user finds a path in one of the bundles. */
    moved,
    /** A copy of the file that only the user can read. */
    own(file) {
      const copy = join(home, basename(file));
      copyFileSync(file, copy);
      return give(copy, 0o600);
    },
    start(program, args, env = {}) {
      const movedEnv = Object.fromEntries(Object.entries(env).map(([key, value]) => [key, moved(String(value))]));
      return start(moved(program), args, { ...ids, cwd: home, env: { HOME: home, LC_ALL: 'C', ...movedEnv } });
    },
    async run(program, args, env = {}) {
      const run = user.start(program, args, env);
      if ((await run.exited) !== 0) throw new Error(`${program} failed:\n${run.output()}`);
    },
  };
  return user;
}
