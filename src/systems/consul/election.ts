import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import { electionKind } from '../election-kind.ts';
import { name } from '../fields.ts';
import { readTerm } from '../http/claim-reply.ts';
import { expectStatus, jsonOf } from '../http/client.ts';
import { httpClaim } from '../http/member.ts';

const agentSelf = z.object({
  Config: z.object({ Datacenter: name.optional(), NodeID: z.string().optional() }).optional(),
  Member: z.object({ Addr: z.string(), Port: z.number() }).optional(),
  Stats: z.object({
    raft: z.object({ state: z.string(), term: z.unknown(), last_log_index: z.unknown().optional() }).optional(),
  }),
});

function readAgent(json: unknown, federated: boolean): Claim {
  const agent = agentSelf.safeParse(json).data;
  if (!agent) throw new ProbeError('malformed', "the reply is not Consul's; give the server's HTTP address");
  const { Config: config, Member: member, Stats: stats } = agent;
  if (!stats.raft) throw new ProbeError('not_member', 'this Consul agent is a client; list the servers');
  return {
    leader: stats.raft.state === 'Leader',
    term: readTerm(stats.raft.term),
    position: readTerm(stats.raft.last_log_index),
    // A cloned machine keeps the node id.
    identity: config?.NodeID ? `${config.NodeID} ${member?.Addr} ${member?.Port}` : undefined,
    lineage: config?.Datacenter,
    group: federated ? config?.Datacenter : undefined,
  };
}

export const consulElection = electionKind({
  fields: { federated: z.boolean().default(false) },
  schemes: ['http', 'https'],
  interval: 1,
  fenced: true,
  resignsWithin: 60,
  // /v1/status/leader needs no token, but it tells neither the term nor who is answering.
  connect: (member) =>
    httpClaim(member, { path: '/v1/agent/self' }, (reply) => readAgent(jsonOf(expectStatus(reply)), member.federated)),
});
