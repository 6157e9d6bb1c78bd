import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import { electionKind } from '../election-kind.ts';
import { expectStatus, HttpClient, type HttpReply, jsonOf } from '../http/client.ts';
import { originReader } from '../http/member.ts';

/** Each is a state of the node, and comes with the same body. 429 is a standby, not a rate limit. */
const HEALTH_STATUSES = [200, 429, 472, 473, 474, 501, 503, 530];

const healthReply = z.object({
  sealed: z.boolean(),
  standby: z.boolean(),
  server_time_utc: z.number().optional(),
});

const leaderReply = z.object({ active_time: z.string().optional(), raft_committed_index: z.number().optional() });

/** Go's zero time, which a node sends when it has no active time. */
const NEVER = '0001-01-01T00:00:00Z';

/** Only for the active node, which answers from memory. A standby would read the lock from Vault's storage. */
async function askTenure(client: HttpClient): Promise<Pick<Claim, 'identity' | 'position'>> {
  const reply = await client.request({ path: '/v1/sys/leader' });
  // A node that lost its identity to a passing failure would read as a second active node beside its other address.
  if (reply.status === 429 || reply.status >= 500) expectStatus(reply);
  const leader = reply.status === 200 ? leaderReply.safeParse(jsonOf(reply)).data : undefined;
  // A node tells neither its id nor a term. The nanosecond at which it became active stands in for the id.
  const identity = leader?.active_time === NEVER ? undefined : leader?.active_time;
  return { identity, position: leader?.raft_committed_index };
}

async function askClaim(client: HttpClient, originOf: (reply: HttpReply) => Partial<Claim>): Promise<Claim> {
  const reply = expectStatus(await client.request({ path: '/v1/sys/health' }), HEALTH_STATUSES);
  const health = healthReply.safeParse(jsonOf(reply)).data;
  if (!health) throw new ProbeError('malformed', "the reply is not Vault's; give the node's API address");
  const leader = !health.sealed && !health.standby;
  return {
    ...originOf(reply),
    leader,
    clock: health.server_time_utc === undefined ? undefined : { wall: health.server_time_utc, grain: 1 },
    ...(leader && (await askTenure(client))),
  };
}

export const vaultElection = electionKind({
  fields: {},
  schemes: ['http', 'https'],
  interval: 1,
  fenced: false,
  // A node learns from its storage that it has lost the lock, so one that wakes from a pause is active for a moment.
  claimLag: 1,
  connect(member) {
    const client = new HttpClient(member);
    const originOf = originReader(member);
    return { claim: () => askClaim(client, originOf), close: () => client.close() };
  },
});
