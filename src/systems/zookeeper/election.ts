import { ProbeError } from '../../core/probe.ts';
import type { Claim } from '../../election/model.ts';
import type { Target } from '../access.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { ZooKeeperClient } from './client.ts';

function readSrvr(text: string): Claim {
  if (text.includes('not currently serving requests')) return { leader: false };
  if (text.includes('not in the whitelist'))
    throw new ProbeError('unauthorized', 'ZooKeeper refuses "srvr"; add it to 4lw.commands.whitelist');
  if (text === '')
    throw new ProbeError('reset', 'ZooKeeper closed the connection; check maxClientCnxns, and whether it wants TLS');
  const mode = /^Mode: (\S+)\r?\n/m.exec(text)?.[1];
  const zxid = /^Zxid: (0x[\da-f]{1,16})$/m.exec(text)?.[1];
  if (!mode || !zxid) throw new ProbeError('malformed', "the reply is not ZooKeeper's; give the client port");
  return {
    leader: mode === 'leader' || mode === 'standalone',
    // A follower's zxid keeps the old epoch until the next write, and no epoch fences a standalone server.
    term: mode === 'leader' ? Number(BigInt(zxid) >> 32n) : undefined,
    position: Number(zxid),
  };
}

/** A server id is unique only within its ensemble. A standalone server, or one that refuses `conf`, gives none. */
function readConf(text: string): string | undefined {
  const id = /^serverId=(\d+)$/m.exec(text)?.[1];
  const servers = text.match(/^server\.\d+=[^;\n]+/gm);
  return id && servers ? `${id} of ${servers.sort().join(' ')}` : undefined;
}

function connect(target: Target): ClaimSource {
  const client = new ZooKeeperClient(target);
  let known: { leadership: string; identity: string | undefined } | undefined;
  return {
    async claim() {
      const { text, peer } = await client.send('srvr');
      const claim = readSrvr(text);
      // An address is no identity: on another host, 172.17.0.2:2181 can be another server.
      if (claim.term === undefined) return { ...claim, address: peer };
      // Once for each leadership, since ZooKeeper logs every command that it refuses.
      const leadership = `${peer} ${claim.term}`;
      if (known?.leadership !== leadership)
        known = { leadership, identity: readConf((await client.send('conf')).text) };
      return { ...claim, identity: known.identity, address: peer };
    },
    close: () => client.close(),
  };
}

export const zookeeperElection = electionKind({
  fields: {},
  schemes: ['tcp', 'tls'],
  interval: 1,
  fenced: true,
  resignsWithin: 60,
  connect,
});
