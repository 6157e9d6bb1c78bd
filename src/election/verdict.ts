import { formatDuration } from '../core/duration.ts';
import { about, type Finding, unsettled } from '../findings/finding.ts';
import type { ElectionStatus, MemberStatus, Overlap } from './model.ts';

export const UNRENEWED = 'unrenewed_lease';

const names = (members: readonly MemberStatus[]) => members.map(({ name }) => name).join(', ');

/** The longest for each pair of members: a gap between answers splits one overlap into several. */
function provenOverlaps({ overlaps }: ElectionStatus): Overlap[] {
  const proven = overlaps
    .filter(({ proven, fenced, ongoing }) => proven && (ongoing || !fenced))
    .sort((a, b) => Number(a.ongoing) - Number(b.ongoing) || a.length.lo - b.length.lo);
  return [...new Map(proven.map((each) => [JSON.stringify([each.stale, each.successor].sort()), each])).values()];
}

export function* electionFindings(election: ElectionStatus, onLease: boolean): Generator<Finding> {
  const { store, fenced, expectedMembers, normallyFree } = election;
  const found = about(`election ${election.name}`);
  const servers = election.members.filter(({ aliasOf }) => aliasOf === undefined);
  const visible = servers.filter(({ claim }) => claim);
  const leaders = visible.filter(({ claim }) => claim?.leader || (claim?.writable && !fenced));
  const holders = store?.holders.map(
    (holder) => election.members.find(({ name }) => name === holder)?.aliasOf ?? holder,
  );
  const overlaps = provenOverlaps(election);

  for (const { stale, successor, length, ongoing, fenced } of overlaps) {
    if (fenced) {
      const message = `${stale} still claims beside ${successor}, whose term is newer. Its writes are refused; reconnect or restart it`;
      yield unsettled(found('fault', 'superseded_leader', message));
    } else {
      const lasting = length.lo > 0 ? ` for at least ${formatDuration(length.lo)}` : '';
      const message = ongoing
        ? `${stale} and ${successor} both lead, and have${lasting || ' just begun'}; find out which should, and stop the other`
        : `${stale} and ${successor} both led${lasting}; look for conflicting writes`;
      yield found('fault', 'multiple_leaders', message);
    }
  }
  if (leaders.length > 1 && !overlaps.some(({ ongoing }) => ongoing)) {
    yield unsettled(
      found('unknown', 'unproven_overlap', `${names(leaders)} all claim, but not provably at once; check again`),
    );
  }

  if (holders && holders.length > 1) {
    const message = `the store names several holders (${holders.join(', ')}); keep one, or narrow the store's query`;
    yield unsettled(found('fault', 'store_conflict', message));
  }
  for (const { name, stale } of leaders) {
    const named = `${name} claims while the store names ${holders?.join(', ') || 'nobody'}`;
    if (stale) yield found('fault', 'stale_leader', `${named}; stop it, or set its "holder" if that is its name there`);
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
          found('fault', 'no_leader', "no member leads; read the members' logs, and check their way to the lock"),
        );
  } else if (lacksLeader && onLease && store && store.leaseLeft === undefined) {
    const message = `${holders?.join(', ')} was not seen to renew the Lease, and may be gone; raise --timeout past the Lease's duration`;
    yield unsettled(found('unknown', UNRENEWED, message));
  }
  if (servers.length < expectedMembers) {
    const message = `only ${servers.length} of ${expectedMembers} expected members are listed, so a second leader could be out of sight; list all, or lower expected_members`;
    yield found('unknown', 'underwatched', message);
  }
}
