import { createHash } from 'node:crypto';
import { middle, radius } from '../core/bracket.ts';
import type { Samples } from '../core/metric.ts';
import { routingLabels } from '../core/routing.ts';
import type { Clock, Duration, Instant } from '../core/time.ts';
import type { ElectionConfig } from './config.ts';
import { exportLockFaults } from './lock-faults.ts';
import { LEADERLESS, leaderMetrics as metrics } from './metrics.ts';
import type { Holding, Tenure } from './model.ts';
import { clockOffset, presentHolding, recentAge } from './status.ts';
import type { Election } from './trackers/election.ts';
import type { Member } from './trackers/member.ts';

/** Just under the day for which the rules remember a member whose daemon has gone. */
const WITHIN_LOOK_BACK: Duration = 23 * 3600;

/** Makes a value once for each key object, so that label sets, and so their cached text, are reused. */
function once<Key extends object, Args extends unknown[], Value>(make: (key: Key, ...args: Args) => Value) {
  const made = new WeakMap<Key, Value>();
  return (key: Key, ...args: Args): Value => {
    let value = made.get(key);
    if (value === undefined) {
      value = make(key, ...args);
      made.set(key, value);
    }
    return value;
  };
}

const electionLabels = once(({ name: election }: Election, config: ElectionConfig) => ({
  plain: { election },
  routed: { ...routingLabels(config), election },
}));

/** By the identity, since the host can change. An election keeps its own copy of it. */
const memberLabels = once(({ name: member, host = '' }: Member['identity'], election: string) => ({
  plain: { election, member },
  info: { election, member, host },
}));

/** The same for two addresses of one server, whichever daemons watch them. */
const serverLabels = once(({ identity, member }: Tenure, election: string) => ({
  election,
  member,
  server_id: createHash('sha256')
    .update(identity ?? member)
    .digest('hex')
    .slice(0, 12),
}));

const fencedLabels = once((tenure: Tenure, election: string) => ({
  ...serverLabels(tenure, election),
  fenced_term: String(tenure.term),
}));

function exportMember(
  samples: Samples,
  election: Election,
  config: ElectionConfig,
  member: Member,
  isAlias: boolean,
  clock: Clock,
): void {
  const now = clock.now();
  const claim = election.claimOf(member, now);
  if (member.leftAt !== undefined) return;
  const { plain, info } = memberLabels(member.identity, election.name);
  samples.add(metrics.memberUp, plain, claim !== undefined);
  if (info.host) samples.add(metrics.memberInfo, info, 1);
  samples.add(metrics.tenures, plain, member.takeovers);
  samples.add(metrics.splits, plain, member.splits || undefined);
  const staleAge = recentAge(member.lastStaleAt, now);
  if (staleAge !== undefined)
    samples.add(metrics.staleAge, { ...electionLabels(election, config).routed, ...plain }, staleAge);
  const stepAge = recentAge(member.lastStep?.at, now);
  samples.add(metrics.clockStepAge, plain, stepAge);
  if (stepAge !== undefined) samples.add(metrics.clockStep, plain, member.lastStep?.size);
  if (!claim) return;
  samples.add(metrics.isLeader, plain, claim.leader);
  if (!claim.leader && !config.normally_free) samples.add(metrics.follower, plain, !isAlias);
  samples.add(metrics.acceptsWrites, plain, claim.writable);
  samples.add(metrics.term, plain, claim.term);
  samples.add(metrics.position, plain, claim.position);

  if (election.store.latest) samples.add(metrics.staleClaim, plain, member.stale);
  const offset = clockOffset(member, clock);
  samples.add(metrics.clockOffset, plain, offset && middle(offset));
  samples.add(metrics.clockErrorBound, plain, offset && radius(offset));
  const { open } = member.tracker;
  if (!open || isAlias || member.inDoubt) return;
  const { fenced, resignsWithin = Infinity } = election.rules;
  const steadyFor = Math.max(0, open.end.lo - (open.steadySince ?? open.start.hi));
  // Until it has outlasted its time to resign, a fenced leader is a split brain only beside another of its own term.
  const isFenced = fenced && open.term !== undefined && steadyFor <= resignsWithin;
  samples.add(metrics.leading, (isFenced ? fencedLabels : serverLabels)(open, election.name), steadyFor);
}

/** What this daemon can add to NoLeader, which other daemons' members may still refute. Undefined if one of its own leads. */
function leaderless(election: Election, holding: Holding | undefined, now: Instant): number | undefined {
  const claims = election.watched.map((member) => election.claimOf(member, now));
  if (claims.some((claim) => claim?.leader)) return undefined;
  if (!election.rules.fenced && claims.some((claim) => claim?.writable)) return LEADERLESS.takesWrites;
  if (holding?.holders.length === 0) return LEADERLESS.noHolder;
  // With no member to ask, the rules would take it that all of them say no.
  if (claims.length === 0) return undefined;
  return holding ? LEADERLESS.held : LEADERLESS.noStore;
}

export function exportElection(samples: Samples, election: Election, config: ElectionConfig, clock: Clock): void {
  const now = clock.now();
  const { plain, routed } = electionLabels(election, config);
  const aliases = election.aliases();
  for (const member of election.members.values())
    exportMember(samples, election, config, member, aliases.has(member), clock);
  for (const alias of aliases.keys()) samples.add(metrics.alias, memberLabels(alias.identity, election.name).plain, 1);
  samples.add(metrics.expectedMembers, routed, config.expected_members);
  samples.add(metrics.normallyFree, plain, config.normally_free || undefined);
  samples.add(metrics.leaseMargin, plain, config.lease_margin);
  if (election.rules.fenced) samples.add(metrics.resignsWithin, plain, election.rules.resignsWithin);
  const holding = presentHolding(election, config, now);
  if (!config.normally_free) {
    samples.add(metrics.leaderless, routed, leaderless(election, holding, now));
    if (now - (election.unledSince(now) ?? -Infinity) < WITHIN_LOOK_BACK)
      samples.add(metrics.followersNeeded, routed, config.expected_members);
  }
  if (!election.rules.store) return;
  samples.add(metrics.storeUp, plain, holding !== undefined);
  for (const holder of holding?.holders ?? []) samples.add(metrics.storeHolder, { ...routed, holder }, 1);
  samples.add(metrics.storeTerm, plain, holding?.term);
  samples.add(metrics.leaseLeft, plain, holding?.leaseLeft);
  exportLockFaults(samples, routed, holding?.faults);
}
