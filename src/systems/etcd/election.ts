import type { Claim } from '../../election/model.ts';
import type { Target } from '../access.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { readTerm } from '../http/claim-reply.ts';
import { fieldAt } from '../http/client.ts';
import { EtcdClient, idAt, identityOf } from './client.ts';

function readStatus(status: unknown): Claim {
  return {
    // The gateway leaves out zeros, so a member that knows no leader sends no such field.
    leader: fieldAt(status, 'leader') === idAt(status, 'header.member_id'),
    term: readTerm(fieldAt(status, 'raftTerm')),
    position: readTerm(fieldAt(status, 'raftIndex')),
    lineage: idAt(status, 'header.cluster_id'),
    identity: identityOf(status),
  };
}

const leadershipOf = ({ identity, term }: Claim) => `${identity} ${term}`;

function connect(target: Target): ClaimSource {
  const client = new EtcdClient(target);
  const ask = () => client.call('maintenance/status').then(readStatus);
  let known: { leadership: string; startTime: number | undefined } | undefined;
  return {
    async claim() {
      let claim = await ask();
      if (claim.leader && known?.leadership !== leadershipOf(claim)) {
        // The term is that of the last entry applied: until its first, a new leader shows its predecessor's.
        await client.catchUp();
        const startTime = await client.startTime();
        claim = await ask();
        known = { leadership: leadershipOf(claim), startTime };
      }
      // Ids are a hash of the peer URLs, so all servers that were left with the default config have the same ones.
      if (claim.leader) return { ...claim, identity: `${claim.identity} ${known?.startTime}` };
      known = undefined;
      return claim;
    },
    close: () => client.close(),
  };
}

export const etcdElection = electionKind({
  fields: {},
  schemes: ['http', 'https'],
  interval: 0.5,
  fenced: true,
  resignsWithin: 60,
  connect,
});
