import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { parseDuration } from '../../src/core/duration.ts';
import { limits } from '../../src/core/limits.ts';
import { inherit, readSecret } from '../../src/systems/access.ts';
import { scratchFile, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const CLEAN = `host: db-1
elections:
  - name: billing
    kind: http
    interval: 1m30s
    members:
      - { name: a, url: "http://127.0.0.1:8080/leader" }
`;

const load = (text) => loadConfig(scratchFile('c.yml', text));
const refusal = (text) =>
  load(text).then(
    () => 'accepted',
    (error) => error.message.replace(/^.*c\.yml/gm, 'c.yml'),
  );

describe('a config gives the same result with', () => {
  test.each([
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['a BOM', `\uFEFF${CLEAN}`],
    ['a document marker and no last line break', `---\n${CLEAN.trimEnd()}`],
    ['empty sections', `${CLEAN}clock:\nttl:\n`],
    ['another spelling of a duration', CLEAN.replace('1m30s', '"1.5m"')],
    ['anchors', `x-base: &base { kind: http, interval: 90s }\n${CLEAN.replace(/kind: http\n.*\n/, '<<: *base\n')}`],
  ])('%s', async (_, text) => {
    const clean = await load(CLEAN);
    expect(clean.elections[0]).toMatchObject({ interval: 90, expected_members: 2, fenced: false });
    expect(await load(text)).toEqual(clean);
  });
});

test.each([
  ['kind: redis', 'members: expected at least one member, or "sentinel", or "discovery"'],
  [
    'kind: kubernetes, namespace: n, lease: l, pods: { selector: a=b, port: 1 }, discovery: { file_sd: { targets_file: t.json }, scheme: https }',
    'discovery: expected either this or "pods"',
  ],
])("a kind's own rules are checked: %s", async (keys, message) => {
  expect(await refusal(`elections: [{ name: e, ${keys} }]`)).toContain(message);
});

test('a file with only comments is the default config, and an empty one is refused', async () => {
  expect(await refusal('')).toMatch(/^c.yml: the file is empty/);
  expect(await load('# nothing yet\n')).toEqual(await loadConfig());
});

test.each([
  ['interval:', 'intervall:', 'c.yml:5: elections[0].intervall: unknown key; did you mean "interval"?'],
  ['elections:', 'election:', 'c.yml:2: election: unknown key; did you mean "elections"?'],
  ['kind: http', 'kind: htpp', 'c.yml:4: elections[0].kind: unknown kind; did you mean "http"?'],
  ['host: ', 'host:\u00a0', /^c.yml:1: this line has a no-break space/],
  [
    '1m30s',
    '250',
    /^c.yml:5: elections\[0\].interval: .* a bare number is refused because it could mean seconds or milliseconds$/,
  ],
  ['1m30s', '"250"', /a bare number is refused/],
  ['1m30s', '5 sec', /^c.yml:5: elections\[0\].interval: expected a duration such as/],
  ['1m30s', '0s', 'c.yml:5: elections[0].interval: expected between 1ms and 24h'],
  [
    '"http://127',
    '"127',
    'c.yml:7: elections[0].members[0].url: expected the URL of one server, starting with http:// or https://',
  ],
  ['name: a,', '', 'c.yml:7: elections[0].members[0].name: missing; expected text'],
  ['name: a,', 'name: 007,', 'c.yml:7: elections[0].members[0].name: expected text; put the value in quotes'],
  ['kind: http', 'kind: metric\n    metric: "a{b}"', /^c.yml:5: elections\[0\].metric: expected a series selector/],
  ['kind: http', 'kind: http\n    kind: metric', 'c.yml:5: this key is given twice'],
  ['kind: http', 'kind: http\n    max_gap: 1s', /^c.yml:5: elections\[0\].max_gap: expected more than "interval"/],
  ['    kind', '\tkind', 'c.yml:4: expected spaces, not tabs, for indentation'],
  [
    'kind: http',
    'kind: http\n    password_file: nowhere',
    /^c.yml:5: elections\[0\].password_file: cannot read password_file \(ENOENT\)/,
  ],
  ['kind: http', 'kind: http\n    password_env: SKEWWATCH_UNSET', /^c.yml:5: .*is not set$/],
  ['kind: http', 'kind: http\n    password: a\n    password_env: PATH', /^c.yml:6: .*expected only one of/],
  [
    'leader" }',
    'leader" }\n      - { name: a, url: "http://127.0.0.1:1" }',
    'c.yml:8: elections[0].members[1].name: this name is used twice',
  ],
  [
    'leader" }',
    'leader" }\n      - { name: b, url: "HTTP://127.0.0.1:08080/leader" }',
    /^c.yml:8: elections\[0\].members\[1\].url: the same URL as "a"/,
  ],
])('%j written as %j is refused with its line, key and reason', async (right, wrong, message) => {
  const said = await refusal(CLEAN.replace(right, wrong));
  expect(said).toEqual(typeof message === 'string' ? message : expect.stringMatching(message));
});

test.each([
  'password: *hunter2',
  'password: !hunter2',
  'password: "hunter2',
  'password:hunter2: x',
  'password: [hunter2]',
  'url: hunter2',
  'tls: { server_name: a,hunter2 }',
])('a mistake in "%s" is refused without the secret', async (line) => {
  const said = await refusal(CLEAN.replace('kind: http', `kind: http\n    ${line}`));
  expect(said).toMatch(/^c.yml:\d+: /);
  expect(said).not.toContain('hunter2');
});

test('a file that is not UTF-8, too large, or endless through its anchors is refused', async () => {
  expect(await refusal(Buffer.from(`\uFEFF${CLEAN}`, 'utf16le'))).toBe('c.yml: not UTF-8; save it as UTF-8');
  expect(await refusal('#'.repeat(limits.configBytes + 1))).toMatch(/larger than the limit/);
  const levels = Array.from({ length: 12 }, (_, i) => `x-${i + 1}: &l${i + 1} [${`*l${i}, `.repeat(9)}]`);
  for (const leaf of ['[a]', '[]', '{}', 'a'])
    expect(await refusal([`x-0: &l0 ${leaf}`, ...levels].join('\n'))).toMatch(/aliases written out/);
  expect(await refusal(`x-0: &a ${'a'.repeat(1e6)}\nx-1: [${Array(100).fill('*a')}]`)).toMatch(/aliases written out/);
});

test("a secret's file lies beside the config, and its line break and BOM are not part of it", async () => {
  const file = scratchFile('c.yml', CLEAN.replace('kind: http', 'kind: http\n    password_file: secret'));
  writeFileSync(join(dirname(file), 'secret'), '\uFEFFp w \r\n');
  expect(readSecret((await loadConfig(file)).elections[0], 'password')).toBe('p w ');
});

test("a member's own secret replaces the election's, however each is given", () => {
  const target = inherit(
    { username: 'u', password_env: 'PATH', tls: { server_name: 'x' } },
    { password: 'own', tls: { ca_file: 'y' } },
  );
  expect(readSecret(target, 'password')).toBe('own');
  expect(readSecret(inherit({ bearer_token: 'shared' }, { password: 'own' }), 'bearer_token')).toBeUndefined();
  expect(target).toMatchObject({ username: 'u', tls: { server_name: 'x', ca_file: 'y' } });
});

test.each([
  ['250ms', 0.25],
  ['1h 5m', 3900],
  ['0s', 0],
  ['1d', 86_400],
  ['', undefined],
  ['-1s', undefined],
  ['1,5s', undefined],
  ['5M', undefined],
])('the duration %j is %s seconds', (text, seconds) => expect(parseDuration(text)).toBe(seconds));
