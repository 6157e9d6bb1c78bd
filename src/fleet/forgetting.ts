import { firstWhere } from '../core/collections.ts';
import type { Duration } from '../core/time.ts';
import { thresholds } from '../findings/thresholds.ts';
import type { TimeBase } from './alignment.ts';
import { LONGEST_LOOKBACK } from './causes.ts';
import {
  type Coverage,
  type Evidence,
  type GroupEvidence,
  isContested,
  type LaneEvidence,
  lastLeaders,
  type Moment,
  type SeenTenure,
  tenureKey,
  timeOf,
} from './evidence.ts';
import type { JournalReader } from './journal-reader.ts';
import { isClockJump, type Time } from './model.ts';
import type { Found } from './overlaps.ts';
import type { Run } from './runs.ts';

// A daemon judges for ever, so it must let go of evidence that can prove nothing more. Its journal keeps it all.

/** The longest partition that a hub sees through. */
const LONGEST_PARTITION: Duration = 86_400;
/** What one member may hold while a silent agent keeps its election from being settled. */
const MAX_TENURES = 5000;
const MAX_OVERLAPS = 256;
const MAX_MARKS = 64;
const MAX_POSITIONS = 600;

const lastHeard = ({ reach }: Coverage): Time => {
  const last = reach.at(-1);
  return last ? timeOf(last) : -Infinity;
};

/**
 * Until when every daemon that watches the election has been heard, less its last few exchanges. Any later time may still
 * bring news, or place an edge better.
 */
export function placedUntil({ lanes }: GroupEvidence): Time {
  let placed = Infinity;
  for (const { readers } of lanes.values())
    for (const { reach } of readers) {
      const last = reach.at(-1);
      placed = Math.min(placed, last ? last.base.time(last.base.settledBy(last.at)) : -Infinity);
    }
  return placed;
}

/** Its daemons have gone on for a day with no word of it, as of a pod that was replaced. */
function isDeparted({ mentioned, readers }: LaneEvidence): boolean {
  return (
    mentioned !== undefined && readers.values().every((it) => lastHeard(it) - timeOf(mentioned) > LONGEST_PARTITION)
  );
}

/** The first piece of a run stays as long as any other, since it tells when the member began to lead. */
function keepTenures(lane: LaneEvidence, keep: (seen: SeenTenure) => boolean): void {
  const wanted = new Set(lane.tenures.filter(keep).slice(-MAX_TENURES));
  if (wanted.size === lane.tenures.length) return;
  const runs = new Set(wanted.values().map(({ tenure }) => tenure.run));
  const kept = lane.tenures.filter((seen) => wanted.has(seen) || runs.has(seen.tenure.serial));
  if (kept.length === lane.tenures.length) return;
  lane.tenures = kept;
  lane.byKey = new Map(kept.map((seen) => [tenureKey(seen.tenure), seen]));
}

/** Drops the tenures that ended before `settled`, but for those in an overlap that may yet change. */
export function forgetTenures(
  group: GroupEvidence,
  runs: readonly Run[],
  found: readonly Found[],
  settled: Time,
): void {
  const needed = found.flatMap(({ overlap, account }) =>
    account && overlap.certainty === 'proven' && (overlap.ongoing || overlap.to > settled) ? account.runs : [],
  );
  const pieces = new Set(needed.flatMap((run) => run.pieces));
  // The next leader's term is compared with the last one's, however long the election has had none.
  const lastStart = runs.reduce((last, { base, first }) => Math.max(last, base.time(first.start.hi)), -Infinity);
  for (const lane of group.lanes.values()) {
    keepTenures(lane, (seen) => {
      const { base, tenure } = seen;
      const isOver = !tenure.open && base.time(tenure.end.hi) < settled && base.time(tenure.start.hi) < lastStart;
      return !isOver || pieces.has(seen);
    });
  }
  for (const [id, { base, overlap }] of group.overlaps) {
    if (group.overlaps.size <= MAX_OVERLAPS) break;
    if (overlap.live) continue;
    group.overlaps.delete(id);
    const end = { base, at: overlap.until };
    if (!group.forgottenUntil || timeOf(end) > timeOf(group.forgottenUntil)) group.forgottenUntil = end;
  }
}

function forgetInLane(
  lane: LaneEvidence,
  now: Time,
  gone: ReadonlySet<Coverage>,
  settled: Time,
  contested: boolean,
): void {
  for (const reader of lane.readers) if (gone.has(reader)) lane.readers.delete(reader);
  const newest = lane.tenures.at(-1);
  // An election with a second leader of late is settled as it is judged. This is for the others.
  keepTenures(lane, (seen) => {
    const end = seen.base.time(seen.tenure.end.hi);
    // A daemon's own lone leader is not looked at between its records, which can be far apart if it gives no answer.
    if (seen === newest && seen.tenure.open && !seen.overBy && !isDeparted(lane)) return true;
    return end > now - LONGEST_PARTITION && (seen === newest || seen.tenure.open || contested || end > settled);
  });
  for (const { positions = [] } of lane.tenures) {
    // Every second reading goes, so that the old ones grow sparse and none is far from a moment that matters.
    if (positions.length > MAX_POSITIONS)
      positions.splice(0, Infinity, ...positions.filter((_, index) => index % 2 === 0 || index > MAX_POSITIONS - 60));
  }
  const marks = lane.marks.filter(
    (mark) => mark.type === 'holder' || (isClockJump(mark) && timeOf(mark) > now - LONGEST_LOOKBACK),
  );
  const largest = new Set(
    marks.toSorted((a, b) => Math.abs(b.size ?? 0) - Math.abs(a.size ?? 0)).slice(0, MAX_MARKS / 4),
  );
  const unsettled = firstWhere(marks, (mark) => timeOf(mark) > settled) - 1;
  lane.marks = marks.filter(
    (mark, index) => largest.has(mark) || index >= Math.min(unsettled, marks.length - MAX_MARKS),
  );
}

/** Tidies all that `forgetTenures` does not. */
export function forgetOld(evidence: Evidence, own: JournalReader, now: Time): void {
  const isOld = (moment: Moment) => timeOf(moment) < now - LONGEST_LOOKBACK;
  const gone = new Set<Coverage>();
  for (const [key, agent] of own.agents) {
    agent.forget(isOld);
    const { coverage } = agent;
    if (lastHeard(coverage) > now - (coverage.retired ? thresholds.overlapHold : LONGEST_PARTITION)) continue;
    gone.add(coverage);
    own.agents.delete(key);
    evidence.readers.delete(coverage);
  }
  own.forget(isOld);

  const neededFrom = new Map<TimeBase, number[]>();
  for (const [key, group] of evidence.groups) {
    const settled = Math.max(Math.min(placedUntil(group), now) - thresholds.overlapHold, now - LONGEST_PARTITION);
    for (const [id, { base, overlap }] of group.overlaps)
      if (base.time(overlap.until) < now - thresholds.overlapExported) group.overlaps.delete(id);
    const inOverlaps = new Set(group.overlaps.values().flatMap(({ overlap }) => overlap.members));
    for (const [name, lane] of group.lanes) {
      forgetInLane(lane, now, gone, group.kind === 'election' ? settled : now, isContested(group));
      const isSpent = lane.readers.size === 0 || (lane.tenures.length === 0 && isDeparted(lane));
      if (isSpent && !inOverlaps.has(name)) group.lanes.delete(name);
      for (const { base, tenure } of lane.tenures)
        neededFrom.getOrInsert(base, []).push(tenure.start.lo, tenure.start.hi, tenure.end.lo, tenure.end.hi);
      for (const { base, at } of lane.marks) neededFrom.getOrInsert(base, []).push(at);
    }
    const leaders = lastLeaders(group);
    for (const [member, { base, at }] of group.lastYes) {
      if (leaders.includes(member)) neededFrom.getOrInsert(base, []).push(at);
      else group.lastYes.delete(member);
    }
    for (const { base } of group.overlaps.values()) neededFrom.getOrInsert(base, []);
    if (group.lanes.size === 0) evidence.groups.delete(key);
  }
  const current = new Set([...evidence.readers].map(({ reach }) => reach.at(-1)?.base));
  for (const [key, base] of evidence.bases) {
    if (neededFrom.has(base) || current.has(base)) base.keepAround(neededFrom.get(base) ?? []);
    else evidence.bases.delete(key);
  }
}
