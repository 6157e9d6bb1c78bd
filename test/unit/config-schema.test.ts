import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const validate = new Ajv({ strict: false }).compile(JSON.parse(read('config.schema.json')));

function faults(text) {
  validate(parse(text, { merge: true }));
  return validate.errors ?? [];
}

const examples = readdirSync(new URL('../../docs/examples', import.meta.url))
  .filter((file) => file.endsWith('.yml'))
  .map((file) => `docs/examples/${file}`);

test.each([...examples, 'deploy/compose/skewwatch/skewwatch.yml'])('the JSON Schema accepts %s', (file) => {
  expect(faults(read(file))).toEqual([]);
});

const VALID = `
x-login: &login { username: me }
host: db-1
elections:
  - { <<: *login, name: e, kind: http, interval: 1m30s, members: [{ name: a, url: "http://a/" }] }
`;

test.each([
  ['a misspelt key', 'host:', 'hots:'],
  ['a misspelt key in a member', 'url:', 'uri:'],
  ['an unknown kind', 'kind: http', 'kind: htttp'],
  ["another kind's key", 'name: e,', 'name: e, lease: l,'],
  ['a missing key', 'name: e,', ''],
  ['a bare number as a duration', '1m30s', '90'],
  ['a list where text belongs', 'db-1', '[db-1]'],
])('the JSON Schema refuses %s', (_, right, wrong) => {
  expect(faults(VALID)).toEqual([]);
  expect(faults(VALID.replace(right, wrong))).not.toEqual([]);
});
