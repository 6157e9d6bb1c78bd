import type { Duration, Instant } from '../core/time.ts';
import type { AgentStatus, Incident, Judgement, Status } from '../daemon/model.ts';
import type { ElectionStatus } from '../election/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { groupKey } from './evidence.ts';
import { agentKey } from './journal-reader.ts';
import type { Judge } from './judge.ts';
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

/** The values of `skewwatch_relays`. */
const RELAY = { none: 0, pages: 1, hasPaged: 2 } as const;

/** How far this hub pages in the place of each observer, by its `judge`. */
export function relaysOf(
  { agents = [], judgements, uptime: now }: Status,
  elections: readonly FleetElection[],
  { evidence, reader, base, cases }: Judge,
): Map<string, number> {
  const byKey = new Map(elections.map((election) => [election.key, election]));
  const proven = new Map(judgements.map((each) => [groupKey('election', each.election, each.cluster), each.overlaps]));

  const relayOf = ({ name: agent, status, cluster, exchange, fresh }: AgentStatus) => {
    const observed = status?.elections.filter(({ members }) => members.length > 1) ?? [];
    if (!exchange || !status?.incidents || observed.length === 0) return undefined;
    const clock = reader.agents.get(agentKey(agent, cluster))?.coverage.last?.base;
    if (!clock) return undefined;
    const keyOf = (election: string) => groupKey('election', election, cluster);
    const groupOf = (election: string) => evidence.groups.get(keyOf(election));
    const hasOtherWitness = ({ name, members }: ElectionStatus) =>
      members.some((member) => (groupOf(name)?.lanes.get(member.name)?.readers.size ?? 0) > 1);
    if (!observed.some(hasOtherWitness)) return RELAY.none;

    // The observer's uptime stands still while its host is frozen, so each instant is placed by the exchanges around it.
    const placed = (at: Instant) => now + clock.time(at) - base.time(now);
    const pagesWithin = (election: string, from: Instant, to: Instant) =>
      proven.get(keyOf(election))?.some((it) => isSplitBrain(it) && it.since < to && it.until > from);
    const quiet = thresholds.quietBetweenIncidents;
    const isPaged = ({ election, since, until }: Incident) =>
      pagesWithin(election, placed(since) - quiet, placed(until) + quiet);
    const mayYetPage = ({ election, since }: Incident) => {
      const group = groupOf(election);
      return now - placed(since) < TIME_TO_PROVE || Boolean(group && cases.get(group)?.firstSeen.size);
    };
    // The two can disagree, as when their configs differ. The observer's word must then get through.
    if (!status.incidents.every((incident) => isPaged(incident) || mayYetPage(incident))) return RELAY.none;
    const isHeld = (incident: Incident) => now - placed(incident.until) < thresholds.overlapHold && isPaged(incident);
    if (fresh) return status.incidents.some(isHeld) ? RELAY.hasPaged : RELAY.pages;

    // The hub cannot pass on what it does not hear. It stands in for a while if it sees the same members, or has just paged.
    const standsIn = ({ name, members }: ElectionStatus) =>
      answering(members).isSubsetOf(answering(byKey.get(keyOf(name))?.members)) ||
      pagesWithin(name, now - LONGEST_SILENCE, now + 1);
    return now - exchange.received < LONGEST_SILENCE && observed.every(standsIn) ? RELAY.pages : RELAY.none;
  };

  const relays = new Map<string, number>();
  for (const agent of agents) {
    const [judge, relay] = [agent.status?.judge, relayOf(agent)];
    if (judge && relay !== undefined) relays.set(judge, Math.max(relay, relays.get(judge) ?? 0));
  }
  return relays;
}
