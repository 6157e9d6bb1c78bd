import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import { type Endpoint, electionKind } from '../election-kind.ts';
import { section, text } from '../fields.ts';
import { readClaimReply, readTerm } from './claim-reply.ts';
import { expectStatus, fieldAt, type HttpReply, jsonOf } from './client.ts';
import { absentField, httpClaim } from './member.ts';

const statuses = z.array(z.int().min(100).max(599)).min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const path = z.union(
  [text, z.array(z.union([z.string(), z.int().min(0)]))],
  'expected a dotted path, or a list of keys and indexes',
);

const match = section({
  leader_status: statuses.optional(),
  follower_status: statuses.optional(),
  field: path.optional(),
  equals: z.union([scalar, z.array(scalar).min(1)]).optional(),
  term_field: path.optional(),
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

type Match = z.infer<typeof match>;
type Absent = z.infer<typeof absentField>;

/** The values that mean yes. `{member}` stands for what the system calls this member. */
function yesValues(equals: NonNullable<Match['equals']>, { name, holder, url }: Endpoint): Set<string> {
  const names = holder === undefined ? [name, new URL(url).host] : [holder];
  return new Set([equals].flat().flatMap((value) => names.map((each) => String(value).split('{member}').join(each))));
}

function fieldReader(field: z.infer<typeof path>, yes: Set<string> | undefined, absent: Absent | undefined) {
  const shown = JSON.stringify(field);
  return (json: unknown): boolean => {
    const value = fieldAt(json, field);
    if (absent === 'follower' && (value === undefined || value === null)) return false;
    if (value === undefined) {
      const advice = 'check match.field, or set "absent: follower" if only a leader has it';
      throw new ProbeError('malformed', `the reply has no field ${shown}; ${advice}`);
    }
    if (typeof value === 'object' && value !== null && !Array.isArray(value))
      throw new ProbeError('malformed', `the field ${shown} is an object; add the key that holds the claim`);
    if (yes) return [value].flat().some((each) => yes.has(String(each)));
    if (typeof value === 'boolean') return value;
    throw new ProbeError('malformed', `the field ${shown} is not true or false; set match.equals`);
  };
}

function matcher(settings: Match, member: Endpoint & { absent?: Absent }) {
  const { leader_status = [200], follower_status = [], field, equals, term_field } = settings;
  const accepted = [...leader_status, ...follower_status];
  const saysLeader =
    field && fieldReader(field, equals === undefined ? undefined : yesValues(equals, member), member.absent);
  return (reply: HttpReply): Claim => {
    const statusSaysLeader = leader_status.includes(expectStatus(reply, accepted).status);
    if (!statusSaysLeader || !(field || term_field)) return { leader: statusSaysLeader };
    const json = jsonOf(reply);
    return {
      leader: saysLeader ? saysLeader(json) : true,
      term: term_field ? readTerm(fieldAt(json, term_field)) : undefined,
    };
  };
}

const REQUEST = { headers: { 'cache-control': 'no-cache' } };

export const httpElection = electionKind({
  fields: { match: match.optional(), absent: absentField.optional() },
  schemes: ['http', 'https'],
  interval: 0.25,
  fenced: false,
  check: ({ absent, match }) => (absent && !match?.field ? ['absent', 'expected "match.field" beside it'] : undefined),
  connect: (member) =>
    httpClaim(
      member,
      REQUEST,
      member.match ? matcher(member.match, member) : (reply) => readClaimReply(jsonOf(expectStatus(reply))),
    ),
});
