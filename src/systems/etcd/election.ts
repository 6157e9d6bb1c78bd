import { readTerm } from '../../model/claim-reply.js';
import type { Claim } from '../../model/leader.js';
import { electionKind } from '../election-kind.js';
import { fieldAt } from '../http/client.js';
import { EtcdClient, idAt, identityOf } from './client.js';

function readStatus(status: unknown): Claim {
  return {
    // The gateway leaves out zeros, so a member that knows no leader sends no such field.
    leader: fieldAt(status, 'leader') === idAt(status, 'header.member_id'),
    term: readTerm(fieldAt(status, 'raftTerm')),
    position: readTerm(fieldAt(status, 'raftIndex')),
    identity: identityOf(status),
  };
}

export const etcdElection = electionKind({
  fields: {},
  schemes: ['http', 'https'],
  interval: 0.5,
  fenced: true,
  connect(member) {
    const client = new EtcdClient(member);
    return { claim: () => client.call('maintenance/status').then(readStatus), close: () => client.close() };
  },
});
