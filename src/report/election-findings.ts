import { firstWhere, largest } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import type { Finding } from '../findings/model.ts';
import { incidentFinding, incidentsOf } from '../findings/overlap.ts';
import { atMost, count, lengthInWords, moment, some } from '../findings/words.ts';
import { lengthOf } from '../fleet/coverage.ts';
import {
  type Group,
  isSplitBrain,
  type Lane,
  type Overlap,
  STORE_LANE,
  type Timeline,
  touches,
} from '../fleet/model.ts';

const INCIDENTS_TOLD = 10;
/** One lost probe leaves a shorter blind spot, and hides no more than the usual gap between answers. */
const NEGLIGIBLE: Duration = 1;
/** Any handover leaves room for an overlap of about two probes. Only a wider one is a suspect. */
const USUAL_HANDOVER: Duration = 3;

const membersOf = ({ lanes }: Group) => lanes.filter(({ name }) => name !== STORE_LANE);

function withBlindSpots(group: Group, overlaps: Overlap[]): Finding {
  const finding = incidentFinding(group.name, overlaps);
  const gravest = finding.overlap as Overlap;
  for (const { name, blind } of group.lanes.filter(({ name }) => gravest.members.includes(name))) {
    const spot = blind.find(
      (each) => touches(each, gravest) && Math.min(each.to, gravest.to) > Math.max(each.from, gravest.from),
    );
    if (spot) finding.details.push(`${name} could not be seen for part of it: ${spot.why}.`);
  }
  return finding;
}

/** One finding for each incident, as there is one page for each. Overlaps that did not page share one. */
export function electionFindings(group: Group): Finding[] {
  const found = group.overlaps.filter(({ certainty }) => certainty !== 'possible');
  const splits = found.filter(isSplitBrain);
  if (splits.length === 0) return found.length > 0 ? [withBlindSpots(group, found)] : [];
  const incidents = incidentsOf(splits);
  const findings = incidents.slice(-INCIDENTS_TOLD).map((overlaps) => withBlindSpots(group, overlaps));
  const untold = incidents.slice(0, -INCIDENTS_TOLD).flat();
  const longest = largest(untold, ({ length }) => length.lo);
  if (longest) {
    const text = `There were ${count(untold.length, 'earlier overlap')} in this election. The longest, at ${moment(longest.from)}, went on ${lengthInWords(longest)}.`;
    findings.at(-1)?.details.push(text);
  }
  return findings;
}

const wasLostLeading = ({ tenures, blind }: Lane) =>
  blind.some(({ from, to, edge }) => {
    const last = tenures[firstWhere(tenures, (bar) => bar.from > from) - 1];
    // Where a copied journal ends, its leader was not lost: the report just says no more of the time after.
    return last !== undefined && !edge && to - from > NEGLIGIBLE && (last.open || from < last.latest) && to > last.to;
  });

/** Why these elections get no all-clear. */
function caveatsAbout(elections: readonly Group[], { gaps, hosts }: Timeline): string[] {
  const caveats: string[] = [];
  for (const group of elections) {
    const [seen, expected] = [membersOf(group).length, group.expectedMembers ?? 2];
    if (seen < expected)
      caveats.push(
        `Only ${seen} of ${count(expected, 'expected member')} of ${group.name} ${seen === 1 ? 'is' : 'are'} in view, so an overlap could be out of sight. Ask a hub, or give the journals of all members' hosts.`,
      );
  }
  const members = (test: (lane: Lane) => boolean) =>
    elections.flatMap((group) =>
      membersOf(group)
        .filter(test)
        .map((lane) => `${group.name}/${lane.name}`),
    );
  const lost = members(wasLostLeading);
  if (lost.length > 0) caveats.push(`${some(lost)} went out of view while leading.`);
  const unseen = members(
    (lane) => !wasLostLeading(lane) && lane.blind.some(({ from, to, edge }) => !edge && to - from > NEGLIGIBLE),
  );
  if (unseen.length > 0) caveats.push(`${some(unseen)} could not be seen for part of this time.`);
  const suspects = elections.flatMap(({ overlaps }) => overlaps.filter(({ length }) => length.hi > USUAL_HANDOVER));
  const widest = largest(suspects, ({ length }) => length.hi);
  if (widest)
    caveats.push(
      `An overlap cannot be ruled out at ${count(suspects.length, 'handover')}. The widest leaves room for ${atMost(widest.length)}, at ${moment(widest.from)}.`,
    );
  if (gaps.length > 0) caveats.push('Some sources could not be read in full, so an overlap may have been missed.');
  if (new Set(hosts.map(({ host }) => host)).size > 1 && hosts.some(({ basis }) => basis === 'wall'))
    caveats.push('Some hosts are aligned by their wall clocks alone, which could hide an overlap.');
  return caveats.slice(0, 20);
}

/** The finding that no overlap was proven. It is an all-clear only if nothing could have hidden one. */
export function allClear(timeline: Timeline): Finding {
  const { from, to, groups, gaps } = timeline;
  const elections = groups.filter(({ kind }) => kind === 'election');
  const finding = { code: 'no_overlap', subject: 'elections' };
  const lanes = elections.length > 0 ? elections.flatMap(membersOf) : groups.flatMap(({ lanes }) => lanes);
  const watched = to - from - lengthOf(lanes.flatMap(({ blind }) => blind).sort((a, b) => a.from - b.from));
  if (elections.length === 0) {
    const level = gaps.length > 0 || lanes.length === 0 || watched <= 0 ? 'warning' : 'ok';
    return {
      ...finding,
      level,
      headline: 'No election is on record.',
      details: watched > 0 ? [] : ['Nothing was read for this time.'],
    };
  }
  const caveats = caveatsAbout(elections, timeline);
  if (lanes.length > 0 && watched <= 0) caveats.unshift('At no time were all members in view.');
  const handovers = elections.reduce((sum, { handovers = 0 }) => sum + handovers, 0);
  const widest = largest(
    elections.flatMap(({ overlaps }) => overlaps),
    ({ length }) => length.hi,
  );
  const share = watched < to - from - NEGLIGIBLE ? ` of these ${formatDuration(to - from)}` : '';
  const room =
    widest && widest.length.hi <= USUAL_HANDOVER
      ? `, none with room for an overlap of more than ${atMost(widest.length)}`
      : '';
  const covered = `${count(lanes.length, 'member')} ${lanes.length === 1 ? 'was' : 'were all'} in view for ${formatDuration(Math.max(0, watched))}${share}, with ${count(handovers, 'handover')}${room}.`;
  const names = some(elections.map(({ name }) => name));
  return {
    ...finding,
    level: caveats.length > 0 ? 'warning' : 'ok',
    headline:
      caveats.length > 0
        ? `No two leaders were proven in ${names}, but not all could be seen.`
        : `No two leaders were seen in ${names}.`,
    details: [...caveats, ...(watched > 0 && lanes.length > 0 ? [covered] : [])],
    focus: widest && widest.length.hi > USUAL_HANDOVER ? { from: widest.from, to: widest.to } : undefined,
  };
}
