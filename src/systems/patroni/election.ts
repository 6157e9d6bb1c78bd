import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import { electionKind } from '../election-kind.ts';
import { expectStatus, type HttpReply, jsonOf } from '../http/client.ts';
import { httpClaim } from '../http/member.ts';

const status = z.object({
  state: z.string(),
  role: z.string().nullish(),
  patroni: z.object({ name: z.string().max(512).optional() }),
  database_system_identifier: z
    .string()
    .regex(/^\d{1,20}$/)
    .optional(),
  /** These three are there only if Patroni could query PostgreSQL. Otherwise `role` is only what it remembers. */
  postmaster_start_time: z.string().max(64).optional(),
  timeline: z.int().nullish(),
  xlog: z.object({ location: z.number().nullish(), replayed_location: z.number().nullish() }).optional(),
});

const PRIMARY = /^(primary|master)$/;

function readClaim(reply: HttpReply, citus: boolean): Claim {
  const { data } = status.safeParse(jsonOf(expectStatus(reply, [200, 503])));
  if (!data) throw new ProbeError('malformed', "the reply is not Patroni's; give the URL of the member's REST API");
  const { state, role, timeline, xlog, patroni, database_system_identifier: cluster } = data;
  if (citus && !cluster) throw new ProbeError('unavailable', 'the member has no data yet, so its group is unknown');
  const stopped = state === 'stopped' ? false : undefined;
  const writable = xlog ? PRIMARY.test(role ?? '') : stopped;
  const date = Date.parse(String(reply.headers.date));
  const leader = reply.status === 200;
  return {
    leader,
    writable,
    // A replica's timeline lags, and a new leader has the old one until it is promoted.
    term: (writable && timeline) || undefined,
    timeline: (writable && timeline) || undefined,
    lineage: cluster,
    // Not the name: two nodes that were given one name are a known way to get two primaries. A leader whose
    // PostgreSQL is restarting has no start time, and must still count once under two addresses.
    identity: data.postmaster_start_time ?? (leader ? `${patroni.name ?? ''} down` : undefined),
    // The API does not tell the Citus group, but each group has a system identifier of its own.
    group: citus ? cluster : undefined,
    aliases: patroni.name ? [patroni.name] : undefined,
    position: xlog?.location ?? xlog?.replayed_location ?? undefined,
    clock: Number.isNaN(date) ? undefined : { wall: date / 1000, grain: 1 },
  };
}

export const patroniElection = electionKind({
  fields: { citus: z.boolean().optional(), across_sites: z.boolean().optional() },
  schemes: ['http', 'https'],
  interval: 1,
  fenced: false,
  // The status tells whether the member holds the lock, and the body whether PostgreSQL is a primary.
  // /primary differs from /leader only in that a standby cluster's leader says no.
  connect: (member) =>
    httpClaim(member, { path: member.across_sites ? '/primary' : '/leader' }, (reply) =>
      readClaim(reply, member.citus ?? false),
    ),
});
