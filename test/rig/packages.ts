import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'skewwatch-rig');

const TESTING = 'forky';
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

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

/** apt with package lists of its own, so that it needs no root. `suite` is a Debian release other than the machine's. */
async function apt(suite, args, cwd) {
  const state = join(cache, suite ? `apt-${suite}` : 'apt');
  mkdirSync(join(state, 'lists/partial'), { recursive: true });
  const options = [`Dir::State::Lists=${state}/lists`, `Dir::Cache=${state}`, 'Debug::NoLocking=1'];
  if (suite) options.push(`Dir::Etc::SourceList=${await sourceList(suite, state)}`, 'Dir::Etc::SourceParts=-');
  const { stdout } = await run('apt-get', [...options.flatMap((option) => ['-o', option]), ...args], { cwd });
  return stdout;
}

/** Another release, from the mirror that this machine already uses. */
async function sourceList(suite, state) {
  await update();
  const targets = await apt(undefined, ['indextargets', '--format', '$(REPO_URI)', 'Label: Debian']);
  const file = join(state, 'sources.list');
  writeFileSync(file, `deb [signed-by=${KEYRING}] ${targets.split('\n')[0]} ${suite} main\n`);
  return file;
}

const updates = new Map();
const update = (suite = undefined) => updates.getOrInsertComputed(suite, () => apt(suite, ['update']));

async function unpack(suite, packages, root) {
  const downloads = mkdtempSync(join(cache, 'download-'));
  await apt(suite, ['download', ...new Set(packages)], downloads);
  const unpacked = join(downloads, 'root');
  for (const file of readdirSync(downloads)) await run('dpkg', ['-x', join(downloads, file), unpacked]);
  renameSync(unpacked, root);
  rmSync(downloads, { recursive: true });
}

const fromDebian = {
  tool: 'apt-get',
  remedy: 'run the tests on Debian 12, or in a Debian 12 container',
  bins: ['usr/bin', 'usr/sbin', 'bin', 'sbin'],
};

/**
 * Debian packages, unpacked into the cache. Nothing is installed. A shared library that the machine already has is left
 * out, since the loader finds it there. A program looks for its own data beside itself, so the other packages built from
 * its source are always unpacked, whatever the machine has.
 */
export function debian(...packages) {
  const triplet = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
  return bundle({
    ...fromDebian,
    folder: `debian-${packages.join('+')}`,
    label: packages.join(', '),
    libs: [`usr/lib/${triplet}`, `lib/${triplet}`, 'usr/lib'],
    async fill(root) {
      await update();
      const plan = async (...options) => {
        const text = await apt(undefined, [
          'install',
          '--simulate',
          '--no-install-recommends',
          ...options,
          ...packages,
        ]);
        return [...text.matchAll(/^Inst (\S+)/gm)].map((match) => match[1]);
      };
      const onBareMachine = await plan('-o', 'Dir::State::status=/dev/null');
      const sourceOf = await sourcePackages(onBareMachine);
      const own = new Set(packages.map((name) => sourceOf.get(name)));
      const siblings = onBareMachine.filter((name) => own.has(sourceOf.get(name)));
      await unpack(undefined, [...packages, ...siblings, ...(await plan())], root);
    },
  });
}

async function sourcePackages(packages) {
  const options = ['-o', `Dir::State::Lists=${cache}/apt/lists`, '-o', `Dir::Cache=${cache}/apt`];
  const { stdout } = await run('apt-cache', [...options, 'show', '--no-all-versions', ...packages], { maxBuffer: 1e8 });
  const field = (entry, name) => new RegExp(`^${name}: (\\S+)`, 'm').exec(entry)?.[1];
  return new Map(
    stdout.split('\n\n').map((entry) => [field(entry, 'Package'), field(entry, 'Source') ?? field(entry, 'Package')]),
  );
}

/** Go and Rust programs from Debian testing. They need no library but the machine's own libc. */
export const debianTesting = (...packages) =>
  bundle({
    ...fromDebian,
    folder: `debian-${TESTING}-${packages.join('+')}`,
    label: `${packages.join(', ')} from Debian testing`,
    libs: [],
    async fill(root) {
      await update(TESTING);
      await unpack(TESTING, packages, root);
    },
  });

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
