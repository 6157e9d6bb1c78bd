import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import { hostOf, type Target } from '../access.ts';
import { addressOf } from '../discovery/address.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { resolveHost } from '../resolver.ts';
import { anchorSlot, readShard } from './cluster.ts';
import { RedisConnection, SCHEMES } from './connection.ts';
import { type Fields, infoFields, isPrimary, numberIn } from './replies.ts';
import { sentinelField, sentinelMembers, sentinelStore } from './sentinel.ts';
import type { RedisSession } from './session.ts';

/** INFO counts good replicas only under min-replicas-to-write, and does not say how many that asks for. */
function takesWrites(info: Fields): boolean | undefined {
  if (!isPrimary(info)) return info.slave_read_only === '0';
  const good = numberIn(info.min_slaves_good_slaves);
  if (good === undefined) return true;
  return good === 0 ? false : undefined;
}

/**
 * A Cluster primary that is cut off, or has just restarted, keeps its role but declares itself down and serves nothing.
 * It may come back up as a replica, and INFO calls even a replica a master while it loads its data. So the role is read again
 * after the state.
 */
async function clusterClaim(session: RedisSession, claim: Claim): Promise<Claim> {
  const cluster = infoFields(await session.send('CLUSTER', 'INFO'));
  const shard = await readShard(session);
  const slot = anchorSlot(shard);
  if (slot === undefined) throw new ProbeError('unavailable', 'the node belongs to no shard that has slots');
  const leader = claim.leader && cluster.cluster_state === 'ok' && shard.isPrimary;
  return {
    ...claim,
    leader,
    writable: leader && claim.writable,
    term: numberIn(cluster.cluster_my_epoch),
    group: `slot-${slot}`,
  };
}

function connect(member: Target): ClaimSource {
  // Sentinels know a master by its IP address, though the URL may give a name.
  const connection = new RedisConnection(member, () => resolveHost(hostOf(member.url)));
  return {
    close: () => connection.close(),
    async claim() {
      const session = await connection.session();
      const info = infoFields(await session.send('INFO'));
      const microseconds = numberIn(info.server_time_usec);
      const claim: Claim = {
        leader: isPrimary(info),
        writable: takesWrites(info),
        identity: info.run_id,
        aliases: session.greeting.map(({ address }) => addressOf(address, numberIn(info.tcp_port))),
        position: numberIn(info.master_repl_offset),
        clock: microseconds === undefined ? undefined : { wall: microseconds / 1e6, grain: 1e-6 },
      };
      return info.cluster_enabled === '1' ? clusterClaim(session, claim) : claim;
    },
  };
}

export const redisElection = electionKind({
  fields: { sentinel: sentinelField },
  schemes: SCHEMES,
  interval: 0.5,
  fenced: false,
  // A Sentinel learns of a promotion from INFO, once a second, and tells the others every two seconds.
  storeLag: 5,
  check: ({ sentinel, members, discovery, store }) =>
    sentinel || members?.length || discovery || store
      ? undefined
      : ['members', 'expected at least one member, or "sentinel", or "discovery"'],
  connect,
  store: ({ sentinel }) => sentinel && sentinelStore(sentinel),
  discover: ({ sentinel, members }) => (sentinel && !members?.length ? sentinelMembers(sentinel) : undefined),
});
