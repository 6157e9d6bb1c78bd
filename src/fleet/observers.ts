import type { Duration } from '../core/time.ts';
import type { AgentStatus, Status } from '../daemon/model.ts';
import type { ElectionStatus } from '../election/model.ts';
import { type Evidence, groupKey } from './evidence.ts';
import type { FleetElection } from './model.ts';

/** Well under `split_brain_hold`, so that an overlap which only the observer saw still pages afterwards. */
const LONGEST_SILENCE: Duration = 300;

/**
 * The observers that a hub pages for, by their `judge`. An observer names an overlap from its own answers. If other
 * daemons watch its members too, they can give that overlap another id, and each id would be a page.
 */
export function observersRelayed(
  { agents = [], uptime }: Status,
  elections: readonly FleetElection[],
  evidence: Evidence,
): string[] {
  const byKey = new Map(elections.map((election) => [election.key, election]));

  const isRelayed = ({ status, cluster, exchange, fresh }: AgentStatus) => {
    const keyOf = ({ name }: ElectionStatus) => groupKey('election', name, cluster);
    const hasOtherWitness = (election: ElectionStatus) => {
      const lanes = evidence.groups.get(keyOf(election))?.lanes;
      return election.members.some(({ name }) => (lanes?.get(name)?.readers.size ?? 0) > 1);
    };
    const isStillSeen = (election: ElectionStatus) => {
      const answering = ({ members }: Pick<ElectionStatus, 'members'>) =>
        new Set(members.flatMap(({ name, claim }) => (claim ? [name] : [])));
      return answering(election).isSubsetOf(answering(byKey.get(keyOf(election)) ?? { members: [] }));
    };
    const observed = status?.elections.filter(({ members }) => members.length > 1) ?? [];
    if (!exchange || !observed.some(hasOtherWitness)) return false;
    // The hub cannot pass on what it does not hear. It stands in for a while, if it sees those members another way.
    return fresh || (uptime - exchange.received < LONGEST_SILENCE && observed.every(isStillSeen));
  };

  return [...new Set(agents.flatMap((agent) => (agent.status?.judge && isRelayed(agent) ? [agent.status.judge] : [])))];
}
