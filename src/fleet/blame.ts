import { firstWhere, largest } from '../core/collections.ts';
import type { Duration } from '../core/time.ts';
import { compareTerms } from '../election/trackers/overlap.ts';
import { type Evidence, type GroupEvidence, overBy, type SeenTenure } from './evidence.ts';
import { type Overlap, type Party, type Span, STORE_LANE, type StaleEvidence } from './model.ts';
import type { MarksOf } from './placed-marks.ts';
import type { Account } from './proof.ts';
import { gaveWay, type Run, wasSeenToBegin } from './runs.ts';

/** A store may still name the old leader for this long, so a word of its that comes later is about something else. */
const STORE_LAG: Duration = 10;
/** The successor's last "no" may be this much older than the other's last yes, since they are not asked at one moment. */
const ASKED_APART: Duration = 3;
/** It had been seen to lead for this long when the other came back. */
const ALREADY_LED: Duration = 0.2;

/** A start that is known less well than this is not told as one moment. */
const PROMPT_START: Duration = 3;

const beginning = ({ base, first }: Run) => ({ lo: base.time(first.start.lo), hi: base.time(first.start.hi) });

/**
 * The time in which this member led but gave no answer, if the other took over during it. A member that was not seen to
 * lead before its silence may have been elected in it, behind a partition, so that silence shows nothing.
 */
function silenceOf(evidence: Evidence, run: Run, other: Run): Span | undefined {
  const { base, first, last, lane } = run;
  const silences = (last.silences ?? []).map(({ lo, hi }) => ({ from: base.time(lo), to: base.time(hi) }));
  // An agent that was frozen with its member saw no gap.
  for (const { type, at, since = at, base: its } of evidence.hostOf(lane)?.marks ?? [])
    if (type === 'freeze' && its === base && since >= first.start.hi && since <= last.end.lo)
      silences.push({ from: base.time(since), to: base.time(at) });
  // Across a reboot of its host, the run before ends with no "no". A reboot of a daemon elsewhere says nothing of it.
  const before =
    first.unseenStart &&
    lane.tenures.findLast((seen) => seen.base.time(seen.tenure.end.lo) < base.time(first.start.hi));
  const saidNoSince = before && (overBy(before) ?? Infinity) < base.time(first.start.hi);
  if (before?.tenure.open && !saidNoSince && before.base.epoch !== base.epoch && evidence.runsOn(lane, base))
    silences.push({ from: before.base.time(before.tenure.end.lo), to: base.time(first.start.hi) });
  const { lo, hi } = beginning(other);
  if (!wasSeenToBegin(other)) return undefined;
  return silences.find(({ from, to }) => lo > from - ASKED_APART && hi > from && hi < to - ALREADY_LED);
}

function positionsOf({ pieces, base }: Run) {
  return pieces.flatMap(({ positions = [] }) => positions.map(({ at, value }) => ({ at: base.time(at), value })));
}

function partyOf(
  evidence: Evidence,
  run: Run,
  other: Run,
  { tenure }: SeenTenure,
  overlap: Overlap,
  parted?: number,
): Party {
  const { first, last, lane, base } = run;
  const silence = silenceOf(evidence, run, other);
  const positions = positionsOf(run);
  const before = positions[firstWhere(positions, ({ at }) => at > overlap.from) - 1]?.value ?? first.position?.from;
  const after = positions.find(({ at }) => at >= overlap.to)?.value ?? last.position?.to;
  // A server that restarted may count from 0 again, and then nothing tells how far it has come since.
  const since = (from?: number) =>
    from === undefined || after === undefined || after < from ? undefined : after - from;
  const moved = since(parted);
  const unseenFor = first.start.hi - first.start.lo;
  return {
    member: lane.name,
    host: lane.host,
    ledFor: Math.max(0, overlap.from - base.time(Math.min(first.since, first.start.hi))),
    ledLonger: !wasSeenToBegin(run) || undefined,
    unseenFor: unseenFor > PROMPT_START && wasSeenToBegin(run) ? unseenFor : undefined,
    silentFor: silence && silence.to - silence.from,
    backAfter: silence && silence.to - beginning(other).hi,
    term: tenure.timeline === undefined ? tenure.term : undefined,
    timeline: tenure.timeline,
    moved,
    wrote: before === undefined ? undefined : Math.min(since(before) ?? 0, moved ?? Infinity),
  };
}

/**
 * Whom the store named then. An agent knows only its own member by name, and gives any other holder as the store writes
 * it. So where the last word names no member, another agent's word on the same change is taken.
 */
function holdersAt({ lanes }: GroupEvidence, marks: ReturnType<MarksOf>, time: number): string[] | undefined {
  const told = marks.filter(({ at }) => at <= time).toSorted((a, b) => a.at - b.at);
  const last = told.at(-1);
  if (!last?.holders?.length) return last?.holders;
  // The daemon that spoke last had heard of this holder by then, and an older word may be about the holder before.
  const ofSameDaemon = told.filter(({ base }) => base === last.base);
  const changed = ofSameDaemon.findLastIndex(({ text }) => text !== last.text);
  const since = changed < 0 ? -Infinity : (ofSameDaemon[changed + 1]?.at ?? 0) - STORE_LAG;
  const lastWords = new Map(told.map((mark) => [mark.base, mark]));
  const naming = [...lastWords.values()].filter(
    ({ at, holders }) => at >= since && holders?.some((holder) => lanes.has(holder)),
  );
  return (largest(naming, ({ at }) => at) ?? last).holders;
}

/** Names the stale member where there is evidence, and gives the facts about both either way. */
export function blame(
  evidence: Evidence,
  group: GroupEvidence,
  marksOf: MarksOf,
  { overlap, runs, meeting }: Account,
): Partial<Overlap> {
  const [earlier, later] = runs;
  // Both count their positions in one history, which forks where the later one began to lead.
  const parted = later.first.unseenStart ? undefined : later.first.position?.from;
  const parties: [Party, Party] = [
    partyOf(evidence, earlier, later, meeting[0], overlap, parted),
    partyOf(evidence, later, earlier, meeting[1], overlap, parted),
  ];
  const holders = holdersAt(group, marksOf(group.lanes.get(STORE_LANE)), overlap.to + 1);
  const [a, b] = [meeting[0].tenure, meeting[1].tenure];
  const isDisowned = ({ base, tenure: { disowned, disownedAt, end } }: SeenTenure) =>
    disowned &&
    base.time(end.hi) >= overlap.from &&
    (disownedAt === undefined ||
      (base.time(disownedAt) <= overlap.to + STORE_LAG &&
        // The store may have been slow to name it days ago. That counts only if it names another now.
        (base.time(disownedAt) >= overlap.from - STORE_LAG || Boolean(holders?.length))));
  const isNamed = (run: Run) => holders?.includes(run.lane.name) ?? false;
  const ends = runs.map(({ base, last }) => ({ lo: base.time(last.end.lo), hi: base.time(last.end.hi) }));
  const termOrder = a.timeline === undefined && b.timeline === undefined ? compareTerms(a, b) : 0;
  const tests: Record<StaleEvidence, (run: Run, side: number) => boolean | undefined> = {
    // A store that was slow to learn of a promotion names the new leader in the end.
    store: (run) => run.pieces.some(isDisowned) && !isNamed(run),
    unclaimed: (_, side) => meeting[side]?.tenure.unclaimed,
    term: (run, side) =>
      (side === 0 ? termOrder < 0 : termOrder > 0) && !(holders?.length === 1 && isNamed(run) && !gaveWay(run)),
    silence: (run, side) => parties[side]?.silentFor !== undefined && !isNamed(run),
    gave_way: (run, side) => gaveWay(run) && (ends[1 - side]?.lo ?? 0) >= (ends[side]?.hi ?? 0),
  };
  for (const [evidence, test] of Object.entries(tests)) {
    const [stale, ...others] = runs.filter(test);
    if (!stale || others.length > 0) continue;
    const successor = (stale === earlier ? later : earlier).lane.name;
    return { stale: stale.lane.name, successor, evidence: evidence as StaleEvidence, parties, holders };
  }
  const onTwoHosts = parties.every(({ host }) => host !== undefined) && parties[0].host !== parties[1].host;
  const lookAlike =
    a.identity === undefined &&
    b.identity === undefined &&
    a.term === b.term &&
    parties.every((each) => each.ledLonger);
  return { parties, holders, mayBeOneServer: (lookAlike && !onTwoHosts) || undefined };
}
