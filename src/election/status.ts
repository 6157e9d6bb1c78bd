import { type Bracket, middle } from '../core/bracket.ts';
import type { Clock, Instant } from '../core/time.ts';
import type { ElectionConfig } from './config.ts';
import type { ElectionStatus, Holding } from './model.ts';
import type { Election } from './trackers/election.ts';
import type { Member } from './trackers/member.ts';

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
  };
}

export function electionStatus(election: Election, config: ElectionConfig, clock: Clock): ElectionStatus {
  const now = clock.now();
  const aliases = election.aliases();
  return {
    name: election.name,
    kind: config.kind,
    fenced: config.fenced,
    expectedMembers: config.expected_members,
    normallyFree: config.normally_free,
    members: election.watched.map((member) => {
      const claim = election.claimOf(member, now);
      const offset = claim && clockOffset(member, clock);
      return {
        name: member.name,
        host: member.identity.host,
        claim: claim && { leader: claim.leader, writable: claim.writable, term: claim.term, position: claim.position },
        aliasOf: aliases.get(member)?.name,
        stale: member.stale,
        clockOffset: offset && middle(offset),
      };
    }),
    store: presentHolding(election, config, now),
    tenures: election.overlaps.tenures.map((tenure) => ({ ...tenure })),
    overlaps: election.overlaps.pairs.map(({ overlap }) => overlap).filter(({ length }) => length.hi > 0),
  };
}
