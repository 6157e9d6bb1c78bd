import { formatDuration } from '../core/duration.ts';
import type { Instant } from '../core/time.ts';
import { about, unsettled } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { incidentFinding, incidentsOf } from '../findings/overlap.ts';
import { thresholds } from '../findings/thresholds.ts';
import { some } from '../findings/words.ts';
import type { FleetElection, Overlap, Time } from '../fleet/model.ts';
import { lockFindings } from './lock-faults.ts';
import type { MemberStatus } from './model.ts';

export const UNRENEWED = 'unrenewed_lease';
const OVERLAPS_TOLD = 10;

const names = (members: readonly MemberStatus[]) => members.map(({ name }) => name).join(', ');

/** The share of the lease's margin that skew has used. NaN if that cannot be told, and undefined with no margin. */
export function marginUsed({ leaseMargin, clockSkew, unclocked }: FleetElection): number | undefined {
  if (leaseMargin === undefined) return undefined;
  const share = clockSkew === undefined ? undefined : clockSkew / leaseMargin;
  return unclocked.length > 0 && (share ?? 0) <= thresholds.leaseMarginShare ? Number.NaN : share;
}

function* healthFindings(election: FleetElection, found: ReturnType<typeof about>): Generator<Finding> {
  const { clockSkew = 0, leaseMargin = 0, unclocked, floor = 0, termRegressionAge = Infinity } = election;
  const used = marginUsed(election);
  const margin = `its lease_margin of ${formatDuration(leaseMargin)}`;
  if (Number.isNaN(used)) {
    const message = `${margin} cannot be checked, since the clock of ${some(unclocked)} cannot be read; run an agent on its host, or add time_seconds to its reply`;
    // A clock that is read from Date headers takes a second or two.
    yield unsettled(found('unknown', 'margin_unmeasured', message));
  } else if (used !== undefined && used > thresholds.leaseMarginShare) {
    const message = `two members' clocks are at least ${formatDuration(clockSkew)} apart, near or past ${margin}; slew the wrong one back, and do not step it while its member leads`;
    yield found('warning', 'lease_margin_low', message);
  }
  if ((election.floorRatio ?? 0) > thresholds.floorFactor) {
    const message = `answers come so late that an overlap of up to ${formatDuration(floor)} could be missed; look for a slow member, or a daemon that is short of CPU`;
    yield found('unknown', 'floor_high', message);
  }
  if (termRegressionAge < thresholds.overlapHold) {
    const message = `a term went backward ${formatDuration(termRegressionAge)} ago, so fencing tokens can repeat; look for a restore or a recreated lock`;
    yield found('warning', 'term_went_backward', message);
  }
}

interface Circumstances {
  /** What to call the election. */
  name: string;
  /** The uptime of the daemon that was asked, and how to put an uptime of its on the calendar. */
  now: Instant;
  time(at: Instant): Time;
  /** Its store goes on naming a holder that has died. */
  onLease: boolean;
}

/** Nobody asked for a lock that was found by itself to be watched, so in it only a proven overlap is critical. */
function findingsAbout({ discovered, incidental }: FleetElection, name: string): ReturnType<typeof about> {
  const found = about(`election ${name}`);
  return (level, ...rest) =>
    discovered && (level === 'critical' || level === 'warning')
      ? { ...found('warning', ...rest), incidental }
      : found(level, ...rest);
}

/** The incidents that still count as faults of the present, and the fenced leaders that linger. */
export function* overlapFindings(
  election: Pick<FleetElection, 'overlaps' | 'hasStore'>,
  { name, now, time }: Omit<Circumstances, 'onLease'>,
): Generator<Finding> {
  const overlaps = election.overlaps.map(({ since, until, proven: _, ...overlap }) => ({
    ...overlap,
    from: time(since),
    to: time(until),
  }));
  const isRecent = ({ to, provenAfter = 0 }: Overlap) => time(now) - to - provenAfter < thresholds.overlapHold;
  const incidents = incidentsOf(overlaps.filter(({ fenced }) => !fenced)).filter((incident) => incident.some(isRecent));
  const lingering = overlaps.filter(({ fenced, live }) => fenced && live).map((overlap) => [overlap]);
  for (const incident of [...incidents, ...lingering].slice(-OVERLAPS_TOLD)) {
    const finding = incidentFinding(name, incident);
    const overlap = finding.overlap as Overlap;
    // A fenced leader may be about to resign, and the store's word on a new overlap may be about to come.
    const mayChange = overlap.fenced || (overlap.live && election.hasStore && overlap.stale === undefined);
    yield mayChange ? unsettled(finding) : finding;
  }
}

export function* electionFindings(
  election: FleetElection,
  { name, now, time, onLease }: Circumstances,
): Generator<Finding> {
  const { store, fenced, expectedMembers, normallyFree, blindSpot } = election;
  const found = findingsAbout(election, name);
  if (blindSpot) yield found('ok', blindSpot.reason, `two leaders could not be seen here: ${blindSpot.message}`);
  const servers = election.members.filter(({ aliasOf }) => aliasOf === undefined);
  const visible = servers.filter(({ claim }) => claim);
  const holders = store?.holders.map(
    (holder) => election.members.find(({ name }) => name === holder)?.aliasOf ?? holder,
  );
  const claimants = visible.filter(({ claim }) => claim?.leader || (claim?.writable && !fenced));
  const departing = claimants.filter(({ name, leaving }) => leaving && holders && !holders.includes(name));
  const leaders = claimants.filter((member) => !departing.includes(member));
  if (departing.length > 0) {
    const message = `${names(departing)} is being shut down and still claims without the lock; whether it still acts as leader cannot be told`;
    yield unsettled(found('unknown', 'departing_claim', message));
  }
  yield* overlapFindings(election, { name, now, time });
  if (leaders.length > 1 && !election.overlaps.some(({ live }) => live)) {
    yield unsettled(
      found('unknown', 'unproven_overlap', `${names(leaders)} all claim, but not provably at once; check again`),
    );
  }

  if (holders && holders.length > 1) {
    const message = `the store names several holders (${holders.join(', ')}); keep one, or narrow the store's query`;
    yield unsettled(found('critical', 'store_conflict', message));
  }
  for (const { name, stale, claim } of leaders) {
    if (!claim?.leader && !stale) {
      const message = `${name} takes writes but does not hold the lead, so nothing keeps a second primary out; make it read-only, or give it the lock`;
      yield unsettled(found('critical', 'writes_without_lead', message));
      continue;
    }
    const named = `${name} claims while the store names ${holders?.join(', ') || 'nobody'}`;
    if (stale)
      yield found('critical', 'stale_leader', `${named}; stop it, or set its "holder" if that is its name there`);
    else if (store?.mayBeToken && holders?.length)
      yield found(
        'ok',
        'unnamed_holder',
        `the lock's value names no member, so whether ${name} holds it cannot be told`,
      );
    else if (holders && !holders.includes(name))
      yield unsettled(found('unknown', 'unconfirmed_leader', `${named}; check again`));
  }

  const seesAll = visible.length === servers.length && visible.length >= Math.max(1, expectedMembers);
  const lacksLeader = leaders.length === 0 && !normallyFree;
  if (lacksLeader && (holders ? holders.length === 0 || seesAll : seesAll)) {
    const heldElsewhere = holders?.some((holder) => !servers.some(({ name }) => name === holder));
    yield heldElsewhere
      ? unsettled(
          found('unknown', 'unwatched_holder', `the store names ${holders?.join(', ')}, which is no member; add it`),
        )
      : unsettled(
          found('critical', 'no_leader', "no member leads; read the members' logs, and check their way to the lock"),
        );
  } else if (lacksLeader && onLease && store && store.leaseLeft === undefined) {
    const message = `${holders?.join(', ')} was not seen to renew the Lease, and may be gone; raise --timeout past the Lease's duration`;
    yield unsettled(found('unknown', UNRENEWED, message));
  }
  if (servers.length < expectedMembers) {
    const message = `only ${servers.length} of ${expectedMembers} expected members are listed, so a second leader could be out of sight; list all, or lower expected_members`;
    yield found('unknown', 'underwatched', message);
  }
  yield* healthFindings(election, found);
  yield* lockFindings(store?.faults, found);
}
