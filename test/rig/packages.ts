import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'skewwatch-rig');

const onPath = (program) => (process.env.PATH ?? '').split(delimiter).some((dir) => existsSync(join(dir, program)));

function bundle({ folder, label, tool, remedy, fill, bins, libs }) {
  const root = join(cache, folder);
  const ready = join(root, '.ready');
  const under = (dirs) => dirs.map((dir) => join(root, dir));
  return {
    root,
    label,
    remedy,
    obtainable: process.platform === 'linux' && (existsSync(ready) || onPath(tool)),
    /** What the programs need in their environment. */
    env: libs.length > 0 ? { LD_LIBRARY_PATH: under(libs).join(':') } : {},
    bin(name) {
      const found = under(bins)
        .map((dir) => join(dir, name))
        .find(existsSync);
      if (!found) throw new Error(`${label} has no program ${name}`);
      return found;
    },
    async fetch() {
      if (existsSync(ready)) return;
      mkdirSync(cache, { recursive: true });
      await exclusively(async () => {
        if (existsSync(ready)) return;
        rmSync(root, { recursive: true, force: true });
        await fill(root);
        mkdirSync(ready);
      });
    },
  };
}

/** Test files run in parallel; flock lets one fetch at a time, and lets go if this process dies. */
async function exclusively(work) {
  const holder = execFile('flock', [join(cache, 'lock'), 'sh', '-c', 'echo held; cat']);
  await new Promise((resolve, reject) => {
    holder.stdout.once('data', resolve);
    holder.once('error', reject);
  });
  try {
    await work();
  } finally {
    holder.stdin.end();
  }
}

/** apt with package lists of its own, so that it needs no root. */
async function apt(args, cwd) {
  const state = join(cache, 'apt');
  mkdirSync(join(state, 'lists/partial'), { recursive: true });
  const options = [`Dir::State::Lists=${state}/lists`, `Dir::Cache=${state}`, 'Debug::NoLocking=1'];
  const { stdout } = await run('apt-get', [...options.flatMap((option) => ['-o', option]), ...args], { cwd });
  return stdout;
}

let listsUpdated;

/** Debian packages and the dependencies that this machine lacks, unpacked into the cache. Nothing is installed. */
export function debian(...packages) {
  const triplet = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
  return bundle({
    folder: `debian-${packages.join('+')}`,
    label: packages.join(', '),
    tool: 'apt-get',
    remedy: 'run the tests on Debian 12, or in a Debian 12 container',
    bins: ['usr/bin', 'usr/sbin', 'bin', 'sbin'],
    libs: [`usr/lib/${triplet}`, `lib/${triplet}`, 'usr/lib'],
    async fill(root) {
      listsUpdated ??= apt(['update']);
      await listsUpdated;
      const plan = await apt(['install', '--simulate', '--no-install-recommends', ...packages]);
      const missing = [...plan.matchAll(/^Inst (\S+)/gm)].map((match) => match[1]);
      const downloads = mkdtempSync(join(cache, 'download-'));
      await apt(['download', ...new Set([...packages, ...missing])], downloads);
      const unpacked = join(downloads, 'root');
      for (const file of readdirSync(downloads)) await run('dpkg', ['-x', join(downloads, file), unpacked]);
      renameSync(unpacked, root);
      rmSync(downloads, { recursive: true });
    },
  });
}

/** conda-forge packages, in an environment of their own in the cache. */
export function conda(...packages) {
  return bundle({
    folder: `conda-${packages.join('+').replace(/[^\w.+-]/g, '-')}`,
    label: packages.join(', '),
    tool: 'micromamba',
    remedy: 'run the tests on Linux with micromamba on PATH',
    bins: ['bin'],
    libs: [],
    fill: (root) => run('micromamba', ['create', '-qy', '-p', root, '-c', 'conda-forge', ...packages]),
  });
}
