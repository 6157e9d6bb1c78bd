import { type Bracket, shift, widen } from '../core/bracket.ts';
import type { Duration } from '../core/time.ts';
import type { Judgement, OwnStatus, Status } from '../daemon/model.ts';
import type { ElectionStatus, MemberStatus } from '../election/model.ts';
import { clusterKey, groupKey } from './evidence.ts';
import type { ClusterLabels, FleetElection } from './model.ts';

interface View {
  cluster?: ClusterLabels;
  status: OwnStatus;
  fresh: boolean;
  /** Its wall clock minus the hub's uptime. */
  wall: Bracket;
}

/** The daemon itself, and each agent that has answered it. A hub that lists itself is there once, in that cluster. */
export function viewsOf(status: Status): View[] {
  const own = status.wall - status.uptime;
  const ownCluster = status.agents?.find(({ isHub }) => isHub)?.cluster;
  const views: View[] = [{ cluster: ownCluster, status, fresh: true, wall: { lo: own, hi: own } }];
  for (const { cluster, status: theirs, exchange, fresh, isHub } of status.agents ?? []) {
    if (!theirs || !exchange || isHub) continue;
    const { wall, sent, received } = exchange;
    views.push({ cluster, status: theirs, fresh, wall: { lo: wall - received, hi: wall - sent } });
  }
  return views;
}

const most = (a?: number, b?: number) => (a === undefined || b === undefined ? (a ?? b) : Math.max(a, b));
const least = (a?: number, b?: number) => (a === undefined || b === undefined ? (a ?? b) : Math.min(a, b));

interface Merged extends Omit<FleetElection, 'unclocked'> {
  byName: Map<string, MemberStatus>;
  clocks: Map<string, Bracket>;
  /** The first member that leads as each server. */
  servers: Map<string, string>;
}

function absorb(
  merged: Merged,
  election: ElectionStatus,
  { status, fresh, wall, cluster }: View,
  hosts: Map<string, Bracket>,
) {
  merged.expectedMembers = Math.max(merged.expectedMembers, election.expectedMembers);
  merged.leaseMargin = least(merged.leaseMargin, election.leaseMargin);
  merged.routing ??= election.routing;
  merged.hasStore ??= election.hasStore;
  merged.discovered ??= election.discovered;
  merged.incidental ??= election.incidental;
  merged.blindSpot ??= election.blindSpot;
  for (const member of election.members) {
    if (merged.byName.get(member.name)?.claim) continue;
    merged.byName.set(member.name, fresh ? member : { name: member.name, host: member.host, stale: false });
    if (!fresh || !member.claim || election.leaseMargin === undefined) continue;
    const { clockOffset, clockErrorBound = 0, host } = member;
    const read = clockOffset === undefined ? undefined : widen(shift(wall, -clockOffset), clockErrorBound);
    // A member that reads its host's clock agrees with it, and the host's daemon knows that clock more finely.
    const ofHost = hosts.get(`${host}\n${clusterKey(cluster)}`);
    const clock = read && !(ofHost && ofHost.lo <= read.hi && ofHost.hi >= read.lo) ? read : ofHost;
    if (clock) merged.clocks.set(member.name, clock);
  }
  if (!fresh) return;
  for (const { member, since, identity } of election.tenures) {
    merged.ledFor[member] = status.uptime - since;
    // Two agents may each watch one address of the same server.
    const [first, known] = [identity && merged.servers.getOrInsert(identity, member), merged.byName.get(member)];
    if (first && first !== member && known && merged.byName.get(first)?.aliasOf !== member)
      merged.byName.set(member, { aliasOf: first, ...known });
  }
  // An agent knows only its own members by name, so the holder's agent has the best word on who that is.
  const namesOwn = election.store?.holders.some((holder) => election.members.some(({ name }) => name === holder));
  const namedAlready = merged.store?.holders.some((holder) => merged.byName.has(holder));
  if (!merged.store || (namesOwn && !namedAlready)) merged.store = election.store;
  // Placing an edge on the hub's clock can cost the round trip of an exchange.
  merged.floor = most(merged.floor, election.floor && election.floor + 2 * (wall.hi - wall.lo));
  merged.floorRatio = most(merged.floorRatio, election.floorRatio);
  merged.termRegressionAge = least(merged.termRegressionAge, election.termRegressionAge);
}

/** The least that two of these clocks are apart. */
function provenSkew(clocks: Bracket[]): Duration | undefined {
  if (clocks.length < 2) return undefined;
  const ahead = clocks.reduce((latest, { lo }) => Math.max(latest, lo), -Infinity);
  return Math.max(0, ahead - clocks.reduce((earliest, { hi }) => Math.min(earliest, hi), Infinity));
}

/** Lets a rule compare the members of daemons that have no hub. A hub compares its agents' clocks directly. */
function againstReference(clocks: Bracket[], { agents, clock: { offset, errorBound = 0 }, wall, uptime }: Status) {
  if (agents || offset === undefined || clocks.length === 0) return undefined;
  const reference = wall - uptime + offset;
  return {
    clockAhead: Math.max(...clocks.map(({ lo }) => lo)) - reference - errorBound,
    clockBehind: reference - errorBound - Math.min(...clocks.map(({ hi }) => hi)),
  };
}

/** Every election as it stands, with the members that this daemon and its agents see put together. */
export function fleetElections(status: Status): FleetElection[] {
  const views = viewsOf(status);
  const hosts = new Map(
    views.flatMap(({ status, cluster, fresh, wall }) =>
      fresh ? [[`${status.host}\n${clusterKey(cluster)}`, wall]] : [],
    ),
  );
  const judged = new Map<string, Judgement>(
    status.judgements.map((each) => [groupKey('election', each.election, each.cluster), each]),
  );
  const all = new Map<string, Merged>();
  for (const view of views) {
    for (const election of view.status.elections) {
      const key = groupKey('election', election.name, view.cluster);
      const merged = all.getOrInsertComputed(key, () => {
        const { name, kind, fenced, resignsWithin, normallyFree } = election;
        const { overlaps = [], termRegressionAge } = judged.get(key) ?? {};
        const facts = { name, kind, fenced, resignsWithin, normallyFree, expectedMembers: 0, termRegressionAge };
        return {
          ...facts,
          key,
          cluster: view.cluster,
          overlaps,
          members: [],
          ledFor: Object.create(null),
          byName: new Map(),
          clocks: new Map(),
          servers: new Map(),
        };
      });
      absorb(merged, election, view, hosts);
    }
  }
  return [...all.values()].map(({ byName, clocks, servers: _, ...election }) => ({
    ...election,
    members: [...byName.values()],
    clockSkew: provenSkew([...clocks.values()]),
    ...againstReference([...clocks.values()], status),
    unclocked:
      election.leaseMargin === undefined
        ? []
        : [...byName.values()].flatMap(({ name, claim }) => (claim && !clocks.has(name) ? [name] : [])),
  }));
}
