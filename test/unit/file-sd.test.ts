import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { limits } from '../../src/core/limits.ts';
import { discoverMembers, discoverySchemaFor } from '../../src/systems/discovery/index.ts';
import { scratchFile, scratchFolder, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const schema = discoverySchemaFor(['http', 'https']);

const list = (targets_file, { labels = {}, ...more } = {}) =>
  discoverMembers(schema.parse({ file_sd: { targets_file, labels }, scheme: 'https', ...more })).list();

const jsonFile = (groups) => scratchFile('targets.json', JSON.stringify(groups));

test('reads JSON and YAML files by a pattern, and takes the groups with the wanted labels', async () => {
  const folder = scratchFolder();
  const groups = [
    { targets: ['a:1', '[fd00::1]:2'], labels: { job: 'db', __scheme__: 'http' } },
    { targets: ['web:3'], labels: { job: 'web' } },
  ];
  writeFileSync(join(folder, 'db-1.json'), `\uFEFF${JSON.stringify(groups)}`);
  writeFileSync(join(folder, 'db-2.yml'), '- targets: [c]\r\n  labels: { job: db, member: 007, host: h, holder: x }');
  writeFileSync(join(folder, 'other.yml'), 'not read');
  expect(await list(join(folder, 'db-*'), { labels: { job: 'db' }, path: '/leader' })).toEqual([
    { name: '[fd00::1]:2', url: 'https://[fd00::1]:2/leader' },
    { name: '007', url: 'https://c/leader', host: 'h', holder: 'x' },
    { name: 'a:1', url: 'https://a:1/leader' },
  ]);
});

test('a server that is listed twice is one member', async () => {
  const file = jsonFile([{ targets: ['db:9100', 'DB:9187'] }]);
  expect(await list(file, { port: 8008 })).toHaveLength(1);
  expect(await list(jsonFile([{ targets: ['db', 'db:443'] }]))).toHaveLength(1);
});

test('parses a file again only when its text has changed', async () => {
  const targets_file = jsonFile([{ targets: ['a:1'] }]);
  const source = discoverMembers(schema.parse({ file_sd: { targets_file }, scheme: 'https' }));
  await source.list();
  const parse = vi.spyOn(JSON, 'parse');
  onTestFinished(() => parse.mockRestore());
  expect(await source.list()).toMatchObject([{ name: 'a:1' }]);
  writeFileSync(targets_file, '[{"targets":["b:1"]}]');
  expect(await source.list()).toMatchObject([{ name: 'b:1' }]);
  expect(parse.mock.calls.filter(([text]) => text.includes('"targets"'))).toHaveLength(1);
});

test('a large file is parsed in another process, so that it holds up no probe', async () => {
  const targets = Array.from({ length: 5000 }, (_, i) => `host-${i}:1`);
  const parse = vi.spyOn(JSON, 'parse');
  onTestFinished(() => parse.mockRestore());
  expect(await list(jsonFile([{ targets }]))).toHaveLength(5000);
  expect(parse.mock.calls.filter(([text]) => text.includes('"targets"'))).toEqual([]);
  expect(await list(scratchFile('t.yml', `- targets: [${targets.join(', ')}]`))).toHaveLength(5000);
  await expect(list(scratchFile('t.yml', `- [${targets}`))).rejects.toMatchObject({ reason: 'malformed' });
});

test('an empty list has no members', async () => {
  expect(await list(jsonFile([]))).toEqual([]);
  expect(await list(scratchFile('t.yml', '- targets:\n  labels:\n'))).toEqual([]);
});

test.each([
  ['a half-written file', 'malformed', () => scratchFile('t.json', '[{"targets": ["a:1"')],
  ['a file just truncated', 'malformed', () => scratchFile('t.yml', '')],
  ['a URL as a target', 'malformed', () => jsonFile([{ targets: ['http://a:1'] }])],
  ['a user in a target', 'malformed', () => jsonFile([{ targets: ['a@b:1'] }])],
  ['a port out of range', 'malformed', () => jsonFile([{ targets: ['a:65536'] }])],
  ['a name of two lines', 'malformed', () => jsonFile([{ targets: ['a:1'], labels: { member: 'a\nb' } }])],
  ['one name for two targets', 'ambiguous', () => jsonFile([{ targets: ['a:1', 'b:1'], labels: { member: 'a' } }])],
  ['a missing file', 'not_found', () => join(scratchFolder(), 't.json')],
  ['a pattern with no match', 'not_found', () => join(scratchFolder(), '*.json')],
  [
    'a huge file',
    'too_large',
    () => {
      const file = jsonFile([]);
      truncateSync(file, limits.configBytes + 1);
      return file;
    },
  ],
])('%s fails as %s', async (_, reason, file) => {
  await expect(list(file())).rejects.toMatchObject({ reason });
});

test.each([
  [{ scheme: 'http' }, 'expected either "dns" or "file_sd"'],
  [{ scheme: 'redis', dns: { name: 'a.test', type: 'SRV' } }, 'expected one of: http, https'],
  [{ scheme: 'http', dns: { name: 'a.test' } }, 'expected a port'],
  [{ scheme: 'http', port: 1, dns: { name: 'a.test', servers: ['127.0.0.1:0'] } }, 'expected an IP address'],
  [{ scheme: 'http', port: 1, dns: { name: 'a.test', servers: ['ns.test'] } }, 'expected an IP address'],
  [{ scheme: 'http', file_sd: { targets_file: '/etc/*/a.json' } }, 'expected at most one *'],
])('the config %j is refused', (config, message) => {
  expect(schema.safeParse(config).error.issues[0].message).toContain(message);
});
