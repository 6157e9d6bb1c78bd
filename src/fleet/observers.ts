import type { Duration } from '../core/time.ts';
import type { AgentStatus, Incident, Judgement, Status } from '../daemon/model.ts';
import type { ElectionStatus } from '../election/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { type Evidence, groupKey } from './evidence.ts';
import { type FleetElection, isSplitBrain } from './model.ts';

// An observer names an overlap from its own answers. If other daemons watch its members too, they can give that overlap
// another id, and each id would be a page. So a hub pages in the place of such an observer, as long as that loses nothing.

/** Well under `split_brain_hold`, so that an overlap which only the observer saw still pages afterwards. */
const LONGEST_SILENCE: Duration = 300;
/** How long after its start a hub may take to prove an overlap that an observer has proven. */
const TIME_TO_PROVE: Duration = 15;

/** What an observer pages for by itself, for a hub to check. */
export const incidentsIn = (judgements: readonly Judgement[]): Incident[] =>
  judgements.flatMap(({ election, overlaps }) =>
    [...Map.groupBy(overlaps.filter(isSplitBrain), ({ incident }) => incident).values()].map((splits) => ({
      election,
      since: Math.min(...splits.map(({ since }) => since)),
      until: Math.max(...splits.map(({ until }) => until)),
    })),
  );

const answering = (members: ElectionStatus['members'] = []) =>
  new Set(members.flatMap(({ name, claim }) => (claim ? [name] : [])));

/** The observers that this hub pages for, by their `judge`. */
export function observersRelayed(
  { agents = [], judgements, uptime: now }: Status,
  elections: readonly FleetElection[],
  evidence: Evidence,
): string[] {
  const byKey = new Map(elections.map((election) => [election.key, election]));
  const proven = new Map(judgements.map((each) => [groupKey('election', each.election, each.cluster), each.overlaps]));

  const isRelayed = ({ status, cluster, exchange, fresh }: AgentStatus) => {
    const keyOf = (election: string) => groupKey('election', election, cluster);
    const observed = status?.elections.filter(({ members }) => members.length > 1) ?? [];
    const hasOtherWitness = ({ name, members }: ElectionStatus) => {
      const lanes = evidence.groups.get(keyOf(name))?.lanes;
      return members.some((member) => (lanes?.get(member.name)?.readers.size ?? 0) > 1);
    };
    if (!exchange || !status?.incidents || !observed.some(hasOtherWitness)) return false;

    const pagesWithin = (election: string, from: number, to: number) =>
      proven.get(keyOf(election))?.some((it) => isSplitBrain(it) && it.since < to && it.until > from);
    const shift = exchange.received - exchange.uptime;
    const quiet = thresholds.quietBetweenIncidents;
    // The two can disagree, as when their configs differ. The observer's word must then get through.
    const isCovered = ({ election, since, until }: Incident) =>
      now - (since + shift) < TIME_TO_PROVE || pagesWithin(election, since + shift - quiet, until + shift + quiet);
    if (!status.incidents.every(isCovered)) return false;

    // The hub cannot pass on what it does not hear. It stands in for a while if it sees the same members, or has just paged.
    const standsIn = ({ name, members }: ElectionStatus) =>
      answering(members).isSubsetOf(answering(byKey.get(keyOf(name))?.members)) ||
      pagesWithin(name, now - LONGEST_SILENCE, now + 1);
    return fresh || (now - exchange.received < LONGEST_SILENCE && observed.every(standsIn));
  };

  return [...new Set(agents.flatMap((agent) => (agent.status?.judge && isRelayed(agent) ? [agent.status.judge] : [])))];
}
