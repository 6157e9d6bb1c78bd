import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

const SUBJECTS = ['clock', 'election', 'ttl'];
const BELOW_DAEMON = ['systems', 'findings', 'journal', ...SUBJECTS, 'fleet', 'config'];
const ALL = [...BELOW_DAEMON, 'metrics', 'daemon', 'report', 'web', 'lib', 'drill'];

/** What each folder may import, besides itself, `core` and any folder's `model.ts`. */
const allowed = {
  core: [],
  systems: [],
  findings: [],
  journal: [],
  metrics: [],
  lib: ['systems/kernel', 'systems/http/claim-reply.ts'],
  clock: ['systems', 'findings'],
  election: ['systems', 'findings', 'clock', 'fleet/metrics.ts'],
  ttl: ['systems', 'findings', 'clock'],
  fleet: ['systems', 'findings', 'journal', ...SUBJECTS],
  config: ['systems', ...SUBJECTS, 'fleet', 'drill/config.ts'],
  daemon: BELOW_DAEMON,
  report: BELOW_DAEMON,
  browser: ['daemon/diagnose.ts', 'findings', ...SUBJECTS, 'fleet', 'report'],
  web: [...BELOW_DAEMON, 'metrics', 'daemon', 'report'],
  drill: ALL,
  cli: ALL,
};

const files = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
const textOf = (file) => readFileSync(join('src', file), 'utf8');
const imports = files.flatMap((file) =>
  [...textOf(file).matchAll(/(?<!')(?:from|import\(?) ?'([^']+)'/g)].map(([, target]) => ({
    file,
    folder: file.split('/')[0],
    outside: !target.startsWith('.'),
    target: target.startsWith('.') ? relative('src', join('src', dirname(file), target)) : target,
  })),
);
const inside = imports.filter(({ outside }) => !outside);
const isModel = (file) => /^\w+\/model\.ts$/.test(file);

test('imports point one way', () => {
  const wrong = inside.filter(
    ({ folder, target }) =>
      !isModel(target) && !['core', folder, ...allowed[folder]].some((other) => `${target}/`.startsWith(`${other}/`)),
  );
  expect(inside.length).toBeGreaterThan(100);
  expect(wrong).toEqual([]);
});

test('no file imports itself by way of others, not even for a type', () => {
  const byFile = Map.groupBy(inside, ({ file }) => file);
  const [done, circles] = [new Set(), []];
  function visit(file, path) {
    if (path.includes(file)) circles.push(path.slice(path.indexOf(file)).join(' > '));
    else if (!done.has(file)) for (const { target } of byFile.get(file) ?? []) visit(target, [...path, file]);
    done.add(file);
  }
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

test('trackers and models import nothing that could do I/O', () => {
  const isPure = (file) =>
    file.includes('/trackers/') ||
    isModel(file) ||
    /^core\/(time|bracket|placement|duration|probe|collections)\.ts$/.test(file);
  expect(imports.filter(({ file, target }) => isPure(file) && !isPure(target))).toEqual([]);
});

test("no code outside systems/ knows a system's name", () => {
  // These two are plain words too.
  const names = readdirSync('src/systems', { withFileTypes: true })
    .filter(
      (entry) =>
        entry.isDirectory() &&
        !['http', 'metric', 'kernel', 'ntp', 'discovery', 'prometheus', 'kubernetes'].includes(entry.name),
    )
    .map(({ name }) => RegExp.escape(name));
  const named = new RegExp(`['"\`](${names.join('|')})['"\`]|timesyncd`);
  const outside = files.filter((file) => !/^(systems|lib)\//.test(file));
  expect(outside.filter((file) => named.test(textOf(file)))).toEqual([]);
});

test('prom-client is imported in one module', () => {
  expect(imports.filter(({ target }) => target === 'prom-client').map(({ file }) => file)).toEqual([
    'metrics/exposition.ts',
  ]);
});
