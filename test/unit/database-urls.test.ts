import { expect, test } from 'vitest';
import { configSchema } from '../../src/config/schema.ts';
import { loginOf } from '../../src/systems/sql/login.ts';

const kindOf = (url) => (url.startsWith('mysql') ? 'mysql' : 'postgres');

/** What is wrong with the URL as an election's member, as its store, and as a member of a TTL store. */
function faults(url) {
  const kind = kindOf(url);
  const members = [{ name: 'a', url }];
  const store = { kind, url, query: 'SELECT 1 AS holder' };
  const config = { elections: [{ name: 'db', kind, members, store }], ttl: [{ name: 'db', kind, members }] };
  return configSchema.safeParse(config).error?.issues.map(({ message }) => message) ?? [];
}

test.each([
  ['postgresql://u:p@db.example.net/app?sslmode=require&channel_binding=require', 'verify'],
  ['postgres://u:p@db.example.net/app?sslmode=prefer&connect_timeout=10&application_name=web', 'optional'],
  ['postgres://db.example.net/app?sslmode=prefer&channel_binding=require', 'unverified'],
  ['postgres://db.example.net:6543/app?pgbouncer=true&connection_limit=1&schema=public', 'off'],
  ['postgres://db.example.net/app?sslrootcert=system', 'verify'],
  ['postgres://db.example.net/app?sslmode=verify-ca', 'verify'],
  ['mysql://u:p@db.example.net/app?ssl={"rejectUnauthorized":true}', 'verify'],
  ['mysql://db.example.net/app?sslaccept=strict', 'verify'],
  ['mysql://db.example.net/app?useSSL=true&requireSSL=false&serverTimezone=UTC', 'verify'],
  ['mysql://db.example.net/app?sslMode=VERIFY_IDENTITY', 'verify'],
  ['mysql://db.example.net/app?reconnect=true', 'off'],
])('%s loads, with TLS %s', (url, tlsMode) => {
  expect(faults(url)).toEqual([]);
  expect(loginOf({ url }, 1)).toMatchObject({ host: 'db.example.net', database: 'app', tlsMode });
});

test.each([
  ['postgres://a,b/app', 'one server'],
  ['postgres://a:5432,b:5432/app', 'one server'],
  ['mysql://a,b:3306/app', 'one server'],
  ['postgres://%2Fvar%2Frun/app', 'Unix socket'],
  ['postgres://u:hunter2%@a/app', '%25'],
  ['postgres://a/app?connect_timeout=1&hunter2', 'parameter 2 '],
  ['postgres://a/app?sslmode=hunter2', 'parameter 1 '],
  ['postgres://a/app?host=b', 'parameter 1 '],
  ['postgres://a/app?schema=billing', 'parameter 1 '],
  ['postgres://a/app?sslcert=/client.crt', 'its key'],
  ['postgres://a/app?sslmode=disable&channel_binding=require', 'needs TLS'],
])('%s is refused at load, wherever it stands', (url, message) => {
  expect(faults(url)).toEqual(Array(3).fill(expect.stringContaining(message)));
  expect(faults(url).join()).not.toContain('hunter2');
});

test("a discovered member's path is checked too", () => {
  const discovery = { dns: { name: 'db.example.net' }, scheme: 'postgres', port: 5432, path: '/app?sslmod=require' };
  const { error } = configSchema.safeParse({ elections: [{ name: 'db', kind: 'postgres', discovery }] });
  expect(error.issues).toMatchObject([{ path: ['elections', 0, 'discovery', 'path'] }]);
});
