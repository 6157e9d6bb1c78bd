import { z } from 'zod';
import { formatDuration } from '../../core/duration.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { readLogin, type Target } from '../access.ts';
import { accessFields, period, section, text, url } from '../fields.ts';
import type { TtlSource } from '../ttl-kind.ts';
import { expectStatus, fieldAt, HttpClient, type HttpReply, type HttpRequest, jsonOf } from './client.ts';
import { dateOf, optionsProbe, parseHttpDate } from './date.ts';

export const issuerSchema = section({
  url: url(['http', 'https']),
  method: z.enum(['GET', 'POST']).default('POST'),
  form: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  json: z.record(z.string(), z.unknown()).optional(),
  username_field: text.optional(),
  password_field: text.optional(),
  token_field: text.default('access_token'),
  lifetime_field: text.default('expires_in'),
  lifetime: period.optional(),
  ...accessFields,
})
  .refine(({ form, json }) => !(form && json), 'expected only one of "form" and "json"')
  .refine(
    (issuer) => issuer.method === 'POST' || !(issuer.form || issuer.json || issuer.password_field),
    'expected method POST, since a GET has no body',
  )
  .refine(
    (issuer) => issuer.password_field || !issuer.username_field,
    'expected "password_field" beside "username_field"',
  );

type Issuer = z.infer<typeof issuerSchema> & Target;

export interface IssuedToken {
  token: string;
  /**
   * A second token, issued just after, that is not presented until its lifetime is over. It tells a server that is late
   * from one that extends a session on each use. `endsAt` is in `performance.now()`'s milliseconds.
   */
  unused?: { token: string; endsAt: number };
}

/** Tokens that outlive `canary.ttl` by more than this would pile up. */
const LONGEST_IN_TTLS = 4;
const ISSUED = [200, 201];
const LOGGED_IN = [...ISSUED, 204, 302, 303];

function requestFor(issuer: Issuer): HttpRequest {
  const { method, form, json, username_field, password_field } = issuer;
  const { username = '', password = '' } = readLogin(issuer);
  const fields = {
    ...(json ?? form),
    ...(username_field && { [username_field]: username }),
    ...(password_field && { [password_field]: password }),
  };
  const headers = { accept: 'application/json', 'cache-control': 'no-cache' };
  if (method === 'GET') return { headers };
  const [type, body] = json
    ? ['application/json', JSON.stringify(fields)]
    : ['application/x-www-form-urlencoded', new URLSearchParams(fields as Record<string, string>).toString()];
  return { method, headers: { ...headers, 'content-type': type }, body };
}

/** The value and the attributes of a cookie that the reply sets. */
export function cookieOf({ headers }: HttpReply, name: string) {
  const line = [headers['set-cookie'] ?? []].flat().findLast((cookie) => cookie.startsWith(`${name}=`));
  if (line === undefined) return undefined;
  const attribute = (key: string) => new RegExp(`;\\s*${key}=([^;]*)`, 'i').exec(line)?.[1]?.trim();
  const value = line.slice(name.length + 1).split(';', 1)[0];
  return { value, maxAge: attribute('max-age'), expires: parseHttpDate(attribute('expires')) };
}

const numberOf = (value: unknown) => (/^\d+(\.\d+)?$/.test(String(value)) ? Number(value) : undefined);

const between = (from?: number, to?: number) => (from === undefined || to === undefined ? undefined : to - from);

/** Read, never verified: skewwatch holds no key. */
function timesOf(token: string): { iat?: number; exp?: number } {
  try {
    const { iat, exp } = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    return { iat: numberOf(iat), exp: numberOf(exp) };
  } catch {
    return {};
  }
}

/** Each figure is a difference on the issuer's own clock, so that clock may be as wrong as it likes. */
function lifetimeOf(token: string, stated: Duration | undefined, date: number | undefined): Duration | undefined {
  const { iat, exp } = timesOf(token);
  // Some issuers backdate `iat`, and some hand out one token again and again.
  const justIssued = iat !== undefined && Math.abs((date ?? iat) - iat) <= 1;
  return (justIssued ? between(iat, exp) : undefined) ?? stated ?? (iat === undefined ? between(date, exp) : undefined);
}

function readToken(
  reply: HttpReply,
  issuer: Issuer,
  cookie: string | undefined,
): { token: unknown; stated?: Duration } {
  if (cookie === undefined) {
    const json = jsonOf(expectStatus(reply, ISSUED));
    return { token: fieldAt(json, issuer.token_field), stated: numberOf(fieldAt(json, issuer.lifetime_field)) };
  }
  const set = cookieOf(expectStatus(reply, LOGGED_IN), cookie);
  return { token: set?.value, stated: numberOf(set?.maxAge) ?? between(dateOf(reply), set?.expires) };
}

export function connectIssuer(issuer: Issuer, cookie: string | undefined): TtlSource<IssuedToken> {
  const { url, tls, password_field } = issuer;
  const client = new HttpClient(password_field ? { url, tls } : issuer);
  const server = optionsProbe(issuer, { writer: true });

  async function issue(wanted: Duration): Promise<{ token: string; lifetime: Duration }> {
    const reply = await client.request(requestFor(issuer));
    const { token, stated } = readToken(reply, issuer, cookie);
    if (typeof token !== 'string' || !/^[!-~]+$/.test(token))
      throw new ProbeError('malformed', `the issuer gave no token; check ${cookie ? 'cookie' : 'issuer.token_field'}`);
    const lifetime = issuer.lifetime ?? lifetimeOf(token, stated, dateOf(reply));
    if (lifetime === undefined || lifetime <= 0)
      throw new ProbeError('malformed', 'the issuer does not say how long its token lives; set issuer.lifetime');
    if (lifetime > wanted * LONGEST_IN_TTLS)
      throw new ProbeError('lifetime', `the issuer's token lives ${formatDuration(lifetime)}; set canary.ttl to that`);
    return { token, lifetime };
  }

  return {
    state: server.state,
    clock: server.clock,
    async write(record) {
      const { token, lifetime } = await issue(record.lifetime);
      // A token that holds its own deadline cannot be extended.
      if (timesOf(token).exp !== undefined) return { handle: { token }, lifetime };
      const second = await issue(record.lifetime);
      const unused = { token: second.token, endsAt: performance.now() + second.lifetime * 1000 };
      return { handle: { token, unused }, lifetime };
    },
    close() {
      client.close();
      server.close();
    },
  };
}
