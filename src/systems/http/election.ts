import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import type { Target } from '../access.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { section, text } from '../fields.ts';
import { readClaimReply, readTerm } from './claim-reply.ts';
import { expectStatus, fieldAt, HttpClient, type HttpReply, type HttpRequest, jsonOf } from './client.ts';

/** A member whose claim is read from the reply to one request. */
export function httpClaim(target: Target, request: HttpRequest, read: (reply: HttpReply) => Claim): ClaimSource {
  const client = new HttpClient(target);
  return { claim: () => client.request(request).then(read), close: () => client.close() };
}

const statuses = z.array(z.int().min(100).max(599)).min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]);

const match = section({
  leader_status: statuses.optional(),
  follower_status: statuses.optional(),
  field: text.optional(),
  equals: z.union([scalar, z.array(scalar).min(1)]).optional(),
  term_field: text.optional(),
})
  .refine(
    (m) => m.field || (m.leader_status && m.follower_status),
    'expected "field", or both "leader_status" and "follower_status"',
  )
  .refine((m) => m.field || m.equals === undefined, 'expected "field" beside "equals"')
  .refine(
    (m) => !m.leader_status?.some((status) => m.follower_status?.includes(status)),
    'a status cannot mean both leader and follower',
  );

function fieldSaysLeader(json: unknown, field: string, equals: z.infer<typeof match>['equals']): boolean {
  const value = fieldAt(json, field);
  if (value === undefined) throw new ProbeError('malformed', `the reply has no field "${field}"; check match.field`);
  if (equals !== undefined) return [equals].flat().some((wanted) => String(wanted) === String(value));
  if (typeof value === 'boolean') return value;
  throw new ProbeError('malformed', `the field "${field}" is not true or false; set match.equals`);
}

function matcher({ leader_status = [200], follower_status = [], field, equals, term_field }: z.infer<typeof match>) {
  const accepted = [...leader_status, ...follower_status];
  return (reply: HttpReply): Claim => {
    const statusSaysLeader = leader_status.includes(expectStatus(reply, accepted).status);
    if (!statusSaysLeader || !(field || term_field)) return { leader: statusSaysLeader };
    const json = jsonOf(reply);
    return {
      leader: field ? fieldSaysLeader(json, field, equals) : true,
      term: term_field ? readTerm(fieldAt(json, term_field)) : undefined,
    };
  };
}

const REQUEST = { headers: { 'cache-control': 'no-cache' } };

export const httpElection = electionKind({
  fields: { match: match.optional() },
  schemes: ['http', 'https'],
  interval: 0.25,
  fenced: false,
  connect: (member) =>
    httpClaim(
      member,
      REQUEST,
      member.match ? matcher(member.match) : (reply) => readClaimReply(jsonOf(expectStatus(reply))),
    ),
});
