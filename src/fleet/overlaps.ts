import { firstWhere } from '../core/collections.ts';
import type { Duration, Instant } from '../core/time.ts';
import { isOneServer } from '../election/trackers/overlap.ts';
import { blame } from './blame.ts';
import { causesOf } from './causes.ts';
import { encountersOf } from './encounters.ts';
import { clocksOf, type Evidence, type GroupEvidence, overBy, type SeenTenure } from './evidence.ts';
import type { Overlap, RecordedOverlap, Time } from './model.ts';
import { type MarksOf, placedMarks } from './placed-marks.ts';
import { type Account, type Encounter, prove } from './proof.ts';
import { gaveWay, type Run } from './runs.ts';

/** A tenure this near to an overlap, and shorter than a gap between answers, shows that the election flaps. */
const FLAPPING_NEAR: Duration = 120;

/** Last yeses no older than this are of the present. */
const LIVE_WITHIN: Duration = 15;

/** An overlap, with the runs of yeses that show it where those are still known. */
export interface Found {
  overlap: Overlap;
  account?: Account;
  /** Names the two runs, and is the same for every daemon that has read the same agents. */
  key?: string;
  /** What a daemon last wrote down of it. */
  recorded?: Overlap;
}

function flapsNear(runs: readonly Run[], { runs: pair }: Encounter, gap: Duration): boolean {
  const around = Math.max(...pair.map(({ base, first }) => base.time(first.start.hi)));
  return runs.some(
    (run) =>
      gaveWay(run) &&
      !pair.includes(run) &&
      run.last.end.lo - run.first.start.hi < gap &&
      Math.abs(run.base.time(run.first.start.hi) - around) < FLAPPING_NEAR,
  );
}

const RANK = { possible: 0, apparent: 1, proven: 2 };

const isBetter = (a: Overlap, b: Overlap) =>
  (RANK[a.certainty] - RANK[b.certainty] ||
    Number(b.fenced) - Number(a.fenced) ||
    a.length.lo - b.length.lo ||
    Number(b.ongoing) - Number(a.ongoing) ||
    b.length.hi - a.length.hi) > 0;

const pairOf = ({ members }: Overlap) => members.toSorted().join('\n');

/** Two daemons' accounts of one overlap differ at the edges, but each has the other's middle within its bounds. */
function isSame(a: Overlap, b: Overlap): boolean {
  const slack = ({ from, to, length, certainty }: Overlap) =>
    certainty === 'possible' ? 0 : Math.min(1, Math.max(0, length.hi - (to - from)) / 2);
  const shared = Math.min(a.to, b.to) - Math.max(a.from, b.from);
  const shorter = Math.min(a.to - a.from, b.to - b.from);
  return shared + Math.max(slack(a), slack(b)) >= shorter / 2;
}

/** Two accounts that end this near to each other have seen the same. */
const SAME_END: Duration = 5;

/** Whether `later` saw more of an overlap that `earlier` lost sight of, as after an agent has changed its address. */
const goesOnFrom = (earlier: Overlap, later: Overlap) =>
  later.certainty === 'proven' && earlier.certainty === 'proven' && later.to > earlier.to + SAME_END;

/** How much longer than it is drawn an overlap can have been. */
const doubt = ({ from, to, length }: Overlap): Duration => Math.max(0, length.hi - (to - from));

/** The later account, with what only the earlier one knows of the start. */
function joined(earlier: Overlap, later: Overlap): Overlap {
  const lo = Math.max(earlier.length.lo, later.length.lo);
  const fenced = earlier.fenced && later.fenced;
  if (!later.unseenStart && later.from <= earlier.from + SAME_END)
    return { ...later, fenced, length: { lo, hi: Math.max(lo, later.length.hi) } };
  const from = Math.min(earlier.from, later.from);
  const hi = Math.max(lo, later.to - from + doubt(earlier) + doubt(later));
  return { ...later, fenced, from, length: { lo, hi }, unseenStart: earlier.unseenStart };
}

/** One daemon that sees both members gives the overlap an id by itself, so its runs come first. Then a hub agrees with it. */
const keyOf = ({ runs: [a, b] }: Account) => `${a.base === b.base ? 0 : 1} ${[a.key, b.key].sort().join(' ')}`;

/** One daemon heard a member say no between the two, so they are two overlaps however close they lie. */
const isOtherRun = (a: Account, b: Account) =>
  a.runs.some((one) =>
    b.runs.some(
      (other) =>
        one !== other &&
        one.lane === other.lane &&
        one.base === other.base &&
        (one.last.end.lo < other.first.start.hi || other.last.end.lo < one.first.start.hi),
    ),
  );

/** A server that is watched under two names meets its rival twice. That is one overlap, and not three leaders. */
function withoutSecondNames(accounts: Account[]): Account[] {
  const otherOf = ({ runs }: Account, run: Run) => (runs[0] === run ? runs[1] : runs[0]);
  // For each run, its proven overlaps by the other member's name.
  const proven = new Map<Run, Map<string, Account[]>>();
  for (const account of accounts.filter(({ overlap }) => overlap.certainty === 'proven'))
    for (const run of account.runs)
      proven
        .getOrInsertComputed(run, () => new Map())
        .getOrInsert(otherOf(account, run).lane.name, [])
        .push(account);
  const repeats = (account: Account, rival: Run) => {
    const { lane, last } = otherOf(account, rival);
    // If the first name falls silent, the second must go on showing the overlap.
    const isIt = (first: Account) =>
      isOneServer(otherOf(first, rival).last, last) &&
      isSame(first.overlap, account.overlap) &&
      account.overlap.to - first.overlap.to < LIVE_WITHIN;
    return proven
      .get(rival)
      ?.entries()
      .some(([name, ofName]) => name < lane.name && ofName.some(isIt));
  };
  return accounts.filter((account) => !account.runs.some((rival) => repeats(account, rival)));
}

/** Several daemons can each have seen the two members. The best account of an overlap is kept. */
function withoutRepeats(accounts: Account[]): Map<string, Found[]> {
  const byPair = new Map<string, Found[]>();
  for (const account of accounts.sort((a, b) => a.overlap.from - b.overlap.from)) {
    const { overlap } = account;
    const kept = byPair.getOrInsertComputed(pairOf(overlap), () => []);
    const last = kept.at(-1);
    const isRepeat = last?.account && !isOtherRun(last.account, account) && isSame(last.overlap, overlap);
    if (!last || !isRepeat) kept.push({ overlap, account, key: keyOf(account) });
    else {
      if (keyOf(account) < (last.key ?? '')) last.key = keyOf(account);
      if (goesOnFrom(last.overlap, overlap)) Object.assign(last, { overlap: joined(last.overlap, overlap), account });
      else if (goesOnFrom(overlap, last.overlap)) last.overlap = joined(overlap, last.overlap);
      else if (isBetter(overlap, last.overlap)) Object.assign(last, { overlap, account });
    }
  }
  return byPair;
}

export function onAxis({ since, until, proven: _, ...overlap }: RecordedOverlap, time: (at: Instant) => Time): Overlap {
  return { ...overlap, from: time(since), to: time(until) };
}

/** A daemon's final word stands, so that the page and the report say what the alert said, unless more is known now. */
function knowsMore(fresh: Overlap, recorded: Overlap, revising: boolean): boolean {
  const provesMore = (a: Overlap, b: Overlap) => a.length.lo > 1.1 * b.length.lo + 0.05;
  if (fresh.certainty !== 'proven' || (fresh.fenced && !recorded.fenced)) return false;
  if (provesMore(fresh, recorded)) return true;
  // The daemon heard a "no" that is in no journal.
  if (fresh.ongoing && !recorded.ongoing && fresh.to <= recorded.to + SAME_END) return false;
  return !provesMore(recorded, fresh) && (revising || recorded.ongoing || recorded.id === undefined);
}

interface Viewpoint {
  /** Now, if a running daemon has told. */
  present?: Time;
  /** Whether the reader is the daemon that wrote this down, and may still correct it. */
  revises?(recorded: Overlap): boolean;
}

/** Sets each overlap that a daemon wrote down beside the one found afresh. Those whose tenures are gone stand alone. */
function withRecorded(byPair: Map<string, Found[]>, { overlaps }: GroupEvidence): Found[] {
  const alone: Found[] = [];
  for (const { base, overlap } of overlaps.values()) {
    const recorded = onAxis(overlap, (at) => base.time(at));
    const isIt = (found: Found) => pairOf(found.overlap) === pairOf(recorded) && isSame(found.overlap, recorded);
    const ofPair = byPair.get(pairOf(recorded)) ?? [];
    const next = firstWhere(ofPair, (found) => found.overlap.from > recorded.from);
    // An overlap that has an id of its own is no other's, however close the two lie.
    const isFree = (found: Found) =>
      !found.recorded?.id || found.recorded.id === recorded.id || found.recorded.basis !== recorded.basis;
    const near = ofPair.slice(Math.max(0, next - 2), next + 2).filter(isIt);
    const twin =
      near.find((found) => found.overlap.certainty === 'proven' && isFree(found)) ??
      near[0] ??
      (recorded.id === undefined ? alone.findLast(isIt) : undefined);
    if (!twin) alone.push({ overlap: recorded, recorded });
    else if (!twin.recorded || isBetter(recorded, twin.recorded)) twin.recorded = recorded;
  }
  return [...byPair.values()].flat().concat(alone);
}

/**
 * Ends an overlap that was lost from view, at the first "no" from either member since. That may have been heard by
 * another daemon, or after a reboot of the hub has left too little to prove the overlap afresh.
 */
function endedByLaterNo(overlap: Overlap, runs: readonly Run[]): Overlap {
  if (!overlap.ongoing || overlap.certainty !== 'proven') return overlap;
  let end = Infinity;
  for (const run of runs.filter(({ lane }) => overlap.members.includes(lane.name))) {
    const { base, last, pieces } = run;
    const no = gaveWay(run) ? base.time(last.end.hi) : overBy(pieces.at(-1) as SeenTenure);
    const error = base.error(last.end.hi) ?? 0;
    if (no !== undefined && no - error > overlap.to) end = Math.min(end, no + error);
  }
  if (end === Infinity) return overlap;
  const length = { lo: overlap.length.lo, hi: end - overlap.from + doubt(overlap) };
  return { ...overlap, length, ongoing: false, live: undefined };
}

/** The overlap with who is stale and why it came about, from the fresh account or the recorded one. */
function explained(
  evidence: Evidence,
  group: GroupEvidence,
  marksOf: MarksOf,
  found: Found,
  { present, revises }: Viewpoint,
): Overlap {
  const { account, recorded } = found;
  if (found.overlap.certainty === 'possible' && !recorded) return found.overlap;
  // The first pieces of a long overlap may have been forgotten, and then the record alone has its start.
  const carriesOn =
    recorded &&
    (goesOnFrom(recorded, found.overlap) ||
      (recorded.ongoing && !found.overlap.ongoing && found.overlap.certainty === 'proven'));
  const fresh = carriesOn ? joined(recorded, found.overlap) : found.overlap;
  const isFresh = !recorded || (account !== undefined && knowsMore(fresh, recorded, revises?.(recorded) ?? false));
  const { id, incident, provenAfter, causes: known } = recorded ?? {};
  const overlap =
    isFresh && account
      ? { ...fresh, ...blame(evidence, group, marksOf, { ...account, overlap: fresh }), id, incident, provenAfter }
      : (recorded as Overlap);
  const live = (overlap.ongoing && present !== undefined && present - overlap.to < LIVE_WITHIN) || undefined;
  // The daemon may have read further back than this reader, and this reader may have sources that the daemon lacked.
  const searched = causesOf(evidence, group, marksOf, overlap, account);
  const gain = (searched.causes?.length ?? 0) - (known?.length ?? -1);
  return { ...overlap, ...((isFresh || gain > 0) && searched), ...(gain < 0 && { causes: known }), live };
}

/** Every overlap in one election, oldest first, whichever daemons saw the two members. */
export function overlapsIn(
  evidence: Evidence,
  group: GroupEvidence,
  runs: readonly Run[],
  viewpoint: Viewpoint,
): Found[] {
  const clocks = clocksOf(group);
  const accounts = encountersOf(runs).flatMap(
    (encounter) => prove(encounter, group, clocks, (gap) => flapsNear(runs, encounter, gap)) ?? [],
  );
  const all = withRecorded(withoutRepeats(withoutSecondNames(accounts)), group);
  const marksOf = placedMarks();
  for (const found of all) found.overlap = endedByLaterNo(explained(evidence, group, marksOf, found, viewpoint), runs);
  return all.sort((a, b) => a.overlap.from - b.overlap.from);
}
