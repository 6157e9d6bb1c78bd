import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { inherit, type Target } from '../access.ts';
import { duration, text } from '../fields.ts';
import { type Reading, type TtlSource, ttlKind } from '../ttl-kind.ts';
import { expectStatus, HttpClient, type HttpReply, textOf } from './client.ts';
import { optionsProbe } from './date.ts';
import { connectIssuer, cookieOf, type IssuedToken, issuerSchema } from './issuer.ts';

const httpName = text.regex(/^[\w!#$%&'*+.^`|~-]+$/, 'expected a name with no space, colon or equals sign');
const statuses = z.array(z.int().min(200).max(499)).min(1);

const validatorFields = {
  leeway: duration.optional(),
  accepted_status: statuses.optional(),
  refused_status: statuses.optional(),
};

const fields = { issuer: issuerSchema, cookie: httpName.optional(), header: httpName.optional(), ...validatorFields };

type Validator = z.infer<z.ZodObject<typeof fields>> & Target;

const ACCEPTED = [200, 204];
const REFUSED = [401, 403];
/** Where a session has ended, most sites redirect to their login page. */
const SESSION_REFUSED = [...REFUSED, 302, 303, 307];

/** JWTs and cookies count in whole seconds. */
const GRAIN: Duration = 1;
/** How long a validator that extends sessions is left alone before it is tried again. */
const SLIDING_RETRY: Duration = 3600;

const sliding = () => new ProbeError('sliding', 'the URL renews the session on each use; give one that only checks it');

const SAYS_EXPIRED = /expired|\bexp\b/i;
/** "Invalid or expired" says nothing about time. */
const HEDGES = /\bor\b[^.]{0,16}expired|expired(,|\s+or\b|\/)|\/expired/i;

function refusalOf(reply: HttpReply): Reading {
  const words = `${reply.headers['www-authenticate'] ?? ''}. ${textOf(reply).slice(0, 1000)}`;
  return SAYS_EXPIRED.test(words) && !HEDGES.test(words) ? 'expired' : 'missing';
}

function presenting({ cookie, header }: Validator, token: string): Record<string, string> {
  if (cookie) return { cookie: `${cookie}=${token}` };
  return header ? { [header.toLowerCase()]: token } : { authorization: `Bearer ${token}` };
}

function connectValidator(validator: Validator): TtlSource<IssuedToken> {
  const { cookie, leeway = 0, accepted_status = ACCEPTED } = validator;
  const { refused_status = cookie ? SESSION_REFUSED : REFUSED } = validator;
  const client = new HttpClient(validator);
  const server = optionsProbe(validator, { writer: false });
  const ask = (headers = {}) => client.request({ headers: { 'cache-control': 'no-cache', ...headers } });
  const accepts = (reply: HttpReply) => accepted_status.includes(reply.status);
  const trulyLate = new WeakSet<IssuedToken>();
  let knownToRefuse = false;
  let slidesUntil = 0;

  async function present(token: string): Promise<Reading> {
    const reply = await ask(presenting(validator, token));
    if (!accepts(reply)) return refusalOf(expectStatus(reply, refused_status));
    if (cookie && cookieOf(reply, cookie)) throw sliding();
    return 'served';
  }

  return {
    state: server.state,
    clock: async () => ({ ...(await server.clock()), judgingShift: -leeway }),
    async read(issued) {
      if (performance.now() < slidesUntil) throw sliding();
      // A URL that is open to all would seem to honour every token for ever.
      if (!knownToRefuse && accepts(expectAnswer(await ask()))) {
        throw new ProbeError('unprotected', 'the URL answers without a token; give one that needs it');
      }
      knownToRefuse = true;
      const { token, unused } = issued;
      const isOverdue = unused && performance.now() > unused.endsAt + (leeway + GRAIN) * 1000;
      if (!isOverdue || trulyLate.has(issued)) return present(token);
      if ((await present(unused.token)) === 'served') trulyLate.add(issued);
      const reading = await present(token);
      if (reading !== 'served' || trulyLate.has(issued)) return reading;
      // The younger token has ended and the older has not, so our own reads keep it alive.
      slidesUntil = performance.now() + SLIDING_RETRY * 1000;
      throw sliding();
    },
    close() {
      knownToRefuse = false;
      client.close();
      server.close();
    },
  };
}

/** A server's failure does not show that it wants a token. */
const expectAnswer = (reply: HttpReply) => (reply.status < 500 ? reply : expectStatus(reply, []));

export const httpTtl = ttlKind({
  fields,
  memberFields: validatorFields,
  schemes: ['http', 'https'],
  deadlineClock: 'writer',
  grain: GRAIN,
  slack({ leeway = 0, members }) {
    const late = members.reduce((most, member) => Math.max(most, member.leeway ?? leeway), 0);
    return { early: 1, late, routinelyLate: late + 1 };
  },
  resolution: 0.05,
  canaryTtl: { default: 60, min: 2 },
  check: ({ cookie, header }) =>
    cookie && header ? ['header', 'expected only one of "cookie" and "header"'] : undefined,
  connect: connectValidator,
  issuer: (store) => connectIssuer(inherit(store, store.issuer), store.cookie),
});
