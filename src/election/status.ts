import { type Bracket, middle, radius } from '../core/bracket.ts';
import { routingLabels } from '../core/routing.ts';
import type { Clock, Duration, Instant } from '../core/time.ts';
import type { ElectionConfig } from './config.ts';
import type { ElectionStatus, Holding } from './model.ts';
import type { Election } from './trackers/election.ts';
import type { Member } from './trackers/member.ts';

/** How long the age of an event stays in the metrics. */
const RECENT: Duration = 3600;
const LONGEST_HOLD: Duration = 86_400;

export const recentAge = (at: Instant | undefined, now: Instant): Duration | undefined =>
  at !== undefined && now - at < RECENT ? now - at : undefined;

/** A floor this small is never worth a warning, however much smaller it could be. */
const NEGLIGIBLE_FLOOR: Duration = 0.25;

function floors({ watched, rules }: Election, now: Instant): Pick<ElectionStatus, 'floor' | 'floorRatio'> {
  if (watched.length === 0) return {};
  const polled = watched.some(({ tracker }) => !tracker.clock);
  const bestFloor = 2 * ((polled ? rules.interval : 0) + rules.claimLag);
  return {
    floor: watched.reduce((most, { tracker }) => Math.max(most, tracker.pace.floor(now)), bestFloor),
    floorRatio:
      watched.reduce((most, { tracker }) => Math.max(most, tracker.pace.lastingFloor), 0) /
      Math.max(bestFloor, NEGLIGIBLE_FLOOR),
  };
}

/** Our wall clock minus the member's. */
export function clockOffset(member: Member, clock: Clock): Bracket | undefined {
  const now = clock.now();
  const base = member.answer?.value.clock && member.clock.base(now);
  if (!base) return undefined;
  const ownBase = clock.wall() - now;
  return { lo: ownBase - base.hi, hi: ownBase - base.lo };
}

/** What the store says, with holders by their member names. Undefined if its last answer is too old to stand for now. */
export function presentHolding(election: Election, config: ElectionConfig, now: Instant): Holding | undefined {
  const read = election.store.latest;
  if (!read || now - read.received > 2 * (config.store?.interval ?? config.interval) + config.timeout) return undefined;
  const { term, leaseLeft } = read.value;
  const holders = election.holderNames(read.value);
  return {
    holders,
    term,
    leaseLeft: leaseLeft === undefined ? undefined : Math.max(0, leaseLeft - (now - read.received)),
    mayBeToken: election.mayHoldTokens || undefined,
    faults: election.lock.faults(now, {
      longestHold: config.store?.longest_hold ?? LONGEST_HOLD,
      normallyFree: config.normally_free,
    }),
  };
}

export function electionStatus(election: Election, config: ElectionConfig, clock: Clock): ElectionStatus {
  const now = clock.now();
  const aliases = election.aliases();
  const { watched, rules } = election;
  return {
    name: election.name,
    kind: config.kind,
    fenced: config.fenced,
    resignsWithin: rules.resignsWithin,
    expectedMembers: config.expected_members,
    normallyFree: config.normally_free,
    routing: routingLabels(config),
    leaseMargin: config.lease_margin,
    ...floors(election, now),
    termRegressionAge: recentAge(election.termRegressedAt, now),
    hasStore: rules.store && true,
    members: watched.map((member) => {
      const claim = election.claimOf(member, now);
      const offset = claim && clockOffset(member, clock);
      return {
        name: member.name,
        host: member.identity.host,
        claim: claim && { leader: claim.leader, writable: claim.writable, term: claim.term, position: claim.position },
        aliasOf: aliases.get(member)?.name,
        stale: member.stale,
        clockOffset: offset && middle(offset),
        clockErrorBound: offset && radius(offset),
      };
    }),
    store: presentHolding(election, config, now),
    tenures: watched.flatMap(({ tracker: { open } }) => (open ? [{ ...open }] : [])),
  };
}
