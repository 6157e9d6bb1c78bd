import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

const BASE = ['time', 'model'];
const PURE = [...BASE, 'clock', 'leader', 'ttl'];
const CORE = [...PURE, 'systems', 'config', 'metrics', 'journal'];

/** What each folder may import, besides itself. */
const allowed = {
  time: [],
  model: ['time'],
  clock: BASE,
  leader: [...BASE, 'clock'],
  ttl: [...BASE, 'clock'],
  systems: PURE,
  config: [...PURE, 'systems'],
  metrics: BASE,
  journal: [...BASE, 'metrics'],
  rules: [...BASE, 'metrics'],
  dashboards: [...BASE, 'metrics', 'rules'],
  lib: [...BASE, 'systems/kernel'],
  report: CORE,
  daemon: CORE,
  web: [...CORE, 'report', 'daemon'],
  check: [...CORE, 'daemon', 'rules'],
  demo: [...CORE, 'report', 'daemon', 'web', 'lib'],
  cli: [...CORE, 'rules', 'report', 'daemon', 'web', 'check', 'demo'],
};

const imports = readdirSync('src', { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    [...readFileSync(join('src', file), 'utf8').matchAll(/(?:from|import\(?) ?'([^']+)'/g)].map(([, target]) => ({
      file,
      folder: file.split('/')[0],
      outside: !target.startsWith('.'),
      target: target.startsWith('.') ? relative('src', join('src', dirname(file), target)) : target,
    })),
  );

test('imports point one way', () => {
  const wrong = imports.filter(
    ({ folder, outside, target }) =>
      !outside && ![folder, ...allowed[folder]].some((other) => target.startsWith(`${other}/`)),
  );
  expect(imports.length).toBeGreaterThan(100);
  expect(wrong).toEqual([]);
});

test('the trackers import nothing that could do I/O', () => {
  expect(imports.filter(({ folder, outside }) => PURE.includes(folder) && outside)).toEqual([]);
});

test('prom-client is imported in one module', () => {
  expect(imports.filter(({ target }) => target === 'prom-client').map(({ file }) => file)).toEqual([
    'metrics/exposition.ts',
  ]);
});
