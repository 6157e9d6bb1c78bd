import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, describe, expect, test } from 'vitest';
import { inherit } from '../../src/systems/access.ts';
import { httpTtl } from '../../src/systems/http/ttl.ts';
import { ttlSchema } from '../../src/ttl/config.ts';
import { listen, onStop, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const T = 1_800_000_000;
const date = (seconds) => new Date(seconds * 1000).toUTCString();
const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.sig`;
const RECORD = { key: 'k', lifetime: 60, wall: 0 };

/** An issuer and a validator that both give the scripted `[status, body, headers]`. */
async function scripted(answer, { issuer, ...keys } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ method: request.method, headers: request.headers, body: await text(request) });
    const [status, body = '', headers = {}] = answer(request);
    response
      .writeHead(status, { date: date(T), ...headers })
      .end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const url = `http://127.0.0.1:${await listen(server)}/`;
  const store = ttlSchema.parse({
    name: 't',
    kind: 'http',
    issuer: { url, ...issuer },
    members: [{ name: 'a', url }],
    ...keys,
  });
  const sources = { issuer: httpTtl.issuer(store), validator: httpTtl.connect(inherit(store, store.members[0])) };
  for (const source of Object.values(sources)) onStop(source.close);
  return { ...sources, requests };
}

describe('the issuer', () => {
  test.each([
    ["a JWT's own times", { access_token: jwt({ iat: T, exp: T + 60 }), expires_in: 59 }, 60],
    ['expires_in where iat is backdated', { access_token: jwt({ iat: T - 300, exp: T + 60 }), expires_in: 60 }, 60],
    ['exp and Date where there is no iat', { access_token: jwt({ exp: T + 45 }) }, 45],
    ['expires_in, as text, for an opaque token', { access_token: 'abc', expires_in: '30' }, 30],
  ])('takes the lifetime from %s', async (_, body, lifetime) => {
    const { issuer } = await scripted(() => [200, body]);
    expect(await issuer.write(RECORD)).toMatchObject({ handle: { token: body.access_token }, lifetime });
  });

  test.each([
    [`sid=abc; Expires=${date(T + 20)}; max-age=30`, {}, 30],
    [`sid=abc; Expires=${date(T + 20)}`, {}, 20],
    ['sid=abc; Max-Age=999999', { lifetime: '40s' }, 40],
  ])('reads the cookie %s', async (cookie, keys, lifetime) => {
    const answer = () => [302, '', { 'set-cookie': ['xsid=no; Max-Age=1', cookie] }];
    const { issuer } = await scripted(answer, { cookie: 'sid', issuer: keys });
    expect(await issuer.write(RECORD)).toMatchObject({ handle: { token: 'abc' }, lifetime });
  });

  test.each([
    [{ token: 'abc' }, 'check issuer.token_field'],
    [{ access_token: 'two\nlines', expires_in: 9 }, 'gave no token'],
    [{ access_token: 'abc' }, 'set issuer.lifetime'],
    [{ access_token: jwt({ iat: T - 300, exp: T + 60 }) }, 'set issuer.lifetime'],
    [{ access_token: 'abc', expires_in: 3600 }, 'lives 60 min; set canary.ttl'],
  ])('guesses nothing from %j', async (body, message) => {
    const { issuer } = await scripted(() => [200, body]);
    await expect(issuer.write(RECORD)).rejects.toThrow(message);
  });

  test('sends a login in the body alone if told to, and reads the clock with no credentials', async () => {
    const keys = { username: 'u', password: 'p"', username_field: 'user', password_field: 'pass', json: { a: [1] } };
    const { issuer, requests } = await scripted(() => [200, { access_token: jwt({ exp: T + 9 }) }], { issuer: keys });
    await issuer.write(RECORD);
    expect(await issuer.clock()).toMatchObject({ wall: T });
    expect(requests.map(({ method, headers, body }) => [method, headers.authorization, body])).toEqual([
      ['POST', undefined, JSON.stringify({ a: [1], user: 'u', pass: 'p"' })],
      ['OPTIONS', undefined, ''],
    ]);
  });
});

describe('a validator', () => {
  test.each([
    [
      [401, '', { 'www-authenticate': 'Bearer error="invalid_token", error_description="Jwt expired at 12:00"' }],
      'expired',
    ],
    [[401, '"exp" claim timestamp check failed'], 'expired'],
    [[401, '"nbf" claim timestamp check failed'], 'missing'],
    [[401, 'Invalid or expired token'], 'missing'],
    [[403, 'The access token is expired, revoked or malformed'], 'missing'],
  ])('that answers %j reads as %s', async (answer, reading) => {
    const { validator } = await scripted(() => answer);
    expect(await validator.read({ token: 'abc' })).toBe(reading);
  });

  test.each([
    ['is down', [503], [503], {}, 'status'],
    ['limits the rate', [401], [429], {}, 'status'],
    ['needs no token', [200], [200], {}, 'unprotected'],
    ['renews the session', [401], [200, '', { 'set-cookie': 'sid=abc; Max-Age=60' }], { cookie: 'sid' }, 'sliding'],
  ])('that %s gives no reading', async (_, without, withToken, keys, reason) => {
    const { validator } = await scripted(
      ({ headers }) => (headers.authorization || headers.cookie ? withToken : without),
      keys,
    );
    await expect(validator.read({ token: 'abc' })).rejects.toMatchObject({ reason });
  });

  test("is given the token in the configured header, and never the issuer's credentials", async () => {
    const answer = ({ headers }) => [headers['x-token'] === 'abc' ? 200 : 401];
    const { validator, requests } = await scripted(answer, { header: 'X-Token', issuer: { password: 'p' } });
    expect(await validator.read({ token: 'abc' })).toBe('served');
    expect(requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test.each([
    [[200, '', { age: '30' }], 'no_date'],
    [[200, '', { date: '2027-01-15 08:00:00' }], 'no_date'],
    [[502], 'unavailable'],
  ])('that answers %j gives no clock', async (answer, reason) => {
    const { validator } = await scripted(() => answer);
    await expect(validator.clock()).rejects.toMatchObject({ reason });
  });

  test('is up while it answers at all, and so is the issuer', async () => {
    let status = 405;
    const { validator, issuer } = await scripted(() => [status, '', { date: 'none' }]);
    expect([await validator.state(), await issuer.state()]).toEqual([{ writer: false }, { writer: true }]);
    status = 503;
    for (const source of [validator, issuer]) await expect(source.state()).rejects.toThrow('HTTP 503');
  });

  test('with a leeway cannot be held to never-late', async () => {
    await expect(scripted(() => [], { leeway: '60s', contract: { max_late: '0s' } })).rejects.toThrow('at least 60 s');
  });
});
