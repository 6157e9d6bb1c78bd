import { createHash } from 'node:crypto';
import { middle, radius } from '../core/bracket.ts';
import type { Labels, Samples } from '../core/metric.ts';
import type { Clock, Instant } from '../core/time.ts';
import type { ElectionConfig } from './config.ts';
import { leaderMetrics as metrics } from './metrics.ts';
import type { Tenure } from './model.ts';
import { clockOffset, presentHolding } from './status.ts';
import type { Election } from './trackers/election.ts';
import { evidence } from './trackers/evidence.ts';
import type { Member } from './trackers/member.ts';
import { isSplitBrain, type Pair, provenEnd } from './trackers/overlap-tracker.ts';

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

const electionLabels = once(({ name: election }: Election) => ({
  plain: { election },
  proven: { election, certainty: 'proven' },
  possible: { election, certainty: 'possible' },
}));

/** By the identity, since the host can change. An election keeps its own copy of it. */
const memberLabels = once(({ name: member, host = '' }: Member['identity'], election: string) => ({
  plain: { election, member },
  info: { election, member, host },
}));

const tenureLabels = once((tenure: Tenure, member: Member, election: Election, epoch: string, slot: number) => {
  const server_id =
    tenure.identity === undefined ? '' : createHash('sha256').update(tenure.identity).digest('hex').slice(0, 12);
  const plain = { ...memberLabels(member.identity, election.name).info, server_id, epoch, slot: String(slot) };
  const mark = (name: string) => ({ ...plain, mark: name });
  return {
    plain,
    term: { ...plain, fenced: String(election.rules.fenced) },
    since: mark('since'),
    earliestStart: mark('earliest_start'),
    steady: mark('steady'),
    start: mark('start'),
    end: mark('end'),
    latestEnd: mark('latest_end'),
  };
});

const overlapLabels = once((_: Pair, election: string, epoch: string) => ({
  end: { election, epoch },
  parties: new Map<string, Labels<'election' | 'member' | 'host' | 'epoch' | 'party'>>(),
}));

const recentAge = (at: Instant | undefined, now: Instant) =>
  at !== undefined && now - at < evidence.life ? now - at : undefined;

function exportTenures(samples: Samples, election: Election, member: Member, epoch: string, answering: boolean): void {
  member.slots.forEach((tenure, slot) => {
    if (!tenure) return;
    const labels = tenureLabels(tenure, member, election, epoch, slot);
    samples.add(metrics.tenureMark, labels.since, tenure.since);
    samples.add(metrics.tenureMark, labels.earliestStart, tenure.start.lo);
    if (tenure.open) samples.add(metrics.tenureMark, labels.steady, tenure.steadySince ?? tenure.start.hi);
    samples.add(metrics.tenureMark, labels.start, tenure.start.hi);
    samples.add(metrics.tenureMark, labels.end, tenure.end.lo);
    samples.add(metrics.tenureMark, labels.latestEnd, tenure.end.hi);
    samples.add(metrics.tenureOpen, labels.plain, tenure.open && answering);
    samples.add(metrics.tenureTerm, labels.term, tenure.term);
  });
}

function exportMember(samples: Samples, election: Election, member: Member, clock: Clock, now: Instant): void {
  const claim = election.claimOf(member, now);
  exportTenures(samples, election, member, clock.epoch, claim !== undefined);
  if (member.leftAt !== undefined) return;
  const { plain, info } = memberLabels(member.identity, election.name);
  samples.add(metrics.memberUp, plain, claim !== undefined);
  if (info.host) samples.add(metrics.memberInfo, info, 1);
  samples.add(metrics.tenures, plain, member.takeovers);
  samples.add(metrics.splits, plain, member.splits || undefined);
  samples.add(metrics.staleAge, plain, recentAge(member.lastStaleAt, now));
  const stepAge = recentAge(member.lastStep?.at, now);
  samples.add(metrics.clockStepAge, plain, stepAge);
  if (stepAge !== undefined) samples.add(metrics.clockStep, plain, member.lastStep?.size);
  if (!claim) return;
  samples.add(metrics.isLeader, plain, claim.leader);
  samples.add(metrics.acceptsWrites, plain, claim.writable);
  samples.add(metrics.term, plain, claim.term);
  samples.add(metrics.position, plain, claim.position);

  if (election.store.latest) samples.add(metrics.staleClaim, plain, member.stale);
  const offset = clockOffset(member, clock);
  samples.add(metrics.clockOffset, plain, offset && middle(offset));
  samples.add(metrics.clockErrorBound, plain, offset && radius(offset));
  if (!claim.leader || !election.rules.fenced) return;
  const lingering = election.overlaps.pairs.filter(
    ({ overlap: o }) => o.fenced && o.proven && o.ongoing && o.stale === member.name,
  );
  if (lingering.length > 0)
    samples.add(metrics.superseded, plain, Math.max(...lingering.map(({ overlap }) => overlap.length.lo)));
}

function exportOverlaps(samples: Samples, election: Election, epoch: string): void {
  const { counts, latestProven, pairs } = election.overlaps;
  const { plain, proven, possible } = electionLabels(election);
  samples.add(metrics.overlaps, proven, counts.proven);
  samples.add(metrics.overlaps, possible, counts.possible);
  const unproven = pairs.findLast(({ overlap }) => !overlap.proven && !overlap.fenced && overlap.length.hi > 0);
  samples.add(metrics.possibleOverlap, plain, unproven?.overlap.length.hi);
  if (!latestProven) return;
  const { overlap } = latestProven;
  samples.add(metrics.overlap, plain, overlap.length.lo);
  samples.add(metrics.overlapAtMost, plain, overlap.length.hi);
  const labels = overlapLabels(latestProven, election.name, epoch);
  samples.add(metrics.overlapEnd, labels.end, provenEnd(overlap));
  const concurrent = pairs.filter(({ overlap: o }) => isSplitBrain(o) && provenEnd(o) >= overlap.since);
  const parties = new Map(
    [...concurrent, latestProven].flatMap(({ tenures }) => tenures.map((t) => [t.member, t.since])),
  );
  for (const [member, since] of parties) {
    const host = election.members.get(member)?.identity.host ?? '';
    const party = member === overlap.stale ? 'stale' : 'successor';
    const known = labels.parties.get(member);
    const own = known?.party === party && known.host === host ? known : { ...labels.end, member, host, party };
    labels.parties.set(member, own);
    samples.add(metrics.overlapParty, own, since);
  }
}

export function exportElection(samples: Samples, election: Election, config: ElectionConfig, clock: Clock): void {
  const now = clock.now();
  const { plain } = electionLabels(election);
  let edgeError = 0;
  for (const member of election.members.values()) {
    exportMember(samples, election, member, clock, now);
    if (member.leftAt === undefined) edgeError = Math.max(edgeError, member.tracker.edgeError);
  }
  for (const alias of election.aliases().keys())
    samples.add(metrics.alias, memberLabels(alias.identity, election.name).plain, 1);
  exportOverlaps(samples, election, clock.epoch);
  samples.add(metrics.expectedMembers, plain, config.expected_members);
  samples.add(metrics.normallyFree, plain, config.normally_free || undefined);
  samples.add(metrics.leaseMargin, plain, config.lease_margin);
  samples.add(metrics.detectionFloor, plain, 2 * edgeError || undefined);
  samples.add(metrics.termRegressionAge, plain, recentAge(election.termRegressedAt, now));
  if (election.rules.fenced) samples.add(metrics.resignsWithin, plain, election.rules.resignsWithin);
  if (!election.rules.store) return;
  const holding = presentHolding(election, config, now);
  samples.add(metrics.storeUp, plain, holding !== undefined);
  for (const holder of holding?.holders ?? []) samples.add(metrics.storeHolder, { ...plain, holder }, 1);
  samples.add(metrics.storeTerm, plain, holding?.term);
  samples.add(metrics.leaseLeft, plain, holding?.leaseLeft);
}
