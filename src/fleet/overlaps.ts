import { middle } from '../core/bracket.ts';
import { firstWhere } from '../core/collections.ts';
import type { Duration, Instant } from '../core/time.ts';
import { compareTerms } from '../election/trackers/overlap.ts';
import { REFERENCES, type TimeBase } from './alignment.ts';
import { blame } from './blame.ts';
import { causesOf } from './causes.ts';
import type { Evidence, GroupEvidence, SeenTenure } from './evidence.ts';
import type { Overlap, RecordedOverlap, Time } from './model.ts';
import { type Account, type Encounter, prove } from './proof.ts';
import { gaveWay, type Run } from './runs.ts';

/** Tenures drawn this near to each other are put to the proof. */
const NEAR: Duration = 0.1;
/** With very many claimants the pairs grow as the square, so each tenure is compared with only so many others. */
const MAX_COMPARED = 16;
/** A tenure this near to an overlap, and shorter than a gap between answers, shows that the election flaps. */
const FLAPPING_NEAR: Duration = 120;

/** Last yeses no older than this are of the present. */
const LIVE_WITHIN: Duration = 15;

interface Piece {
  run: Run;
  seen: SeenTenure;
}

/** An overlap, with the runs of yeses that show it where those are still known. */
export interface Found {
  overlap: Overlap;
  account?: Account;
  /** Names the two runs, and is the same for every daemon that has read the same agents. */
  key?: string;
  /** What a daemon last wrote down of it. */
  recorded?: Overlap;
}

/** Calls `visit` for each handover, and for each two tenures that come near each other on this axis. */
function sweep(
  pieces: readonly Piece[],
  time: (base: TimeBase, at: Instant) => Time,
  visit: (a: Piece, b: Piece) => void,
) {
  const spans = pieces
    .map((piece) => {
      const { base, tenure } = piece.seen;
      return {
        piece,
        from: time(base, tenure.start.lo),
        to: time(base, tenure.end.hi),
        lastYes: time(base, tenure.end.lo),
      };
    })
    .sort((a, b) => a.from - b.from);
  let active: typeof spans = [];
  for (const span of spans) {
    // The last to end stays however long ago that was: poorly aligned hosts may have overlapped all the same.
    const lastEnd = active.reduce((last, { to }) => Math.max(last, to), -Infinity);
    active = active.filter(({ to }) => to >= Math.min(lastEnd, span.from - NEAR));
    if (active.length > MAX_COMPARED) active = active.sort((a, b) => b.lastYes - a.lastYes).slice(0, MAX_COMPARED);
    for (const { piece } of active) if (piece.run.lane !== span.piece.run.lane) visit(piece, span.piece);
    active.push(span);
  }
}

function encountersOf(runs: readonly Run[]): Encounter[] {
  const encounters = new Map<Run, Map<Run, Encounter>>();
  const visit = (one: Piece, other: Piece) => {
    const [a, b] = one.run.lane.name < other.run.lane.name ? [one, other] : [other, one];
    const { pairs } = encounters
      .getOrInsertComputed(a.run, () => new Map())
      .getOrInsertComputed(b.run, () => ({ runs: [a.run, b.run], pairs: [] }));
    if (isFirstSweep || !pairs.some(([x, y]: Encounter['pairs'][number]) => x === a.seen && y === b.seen))
      pairs.push([a.seen, b.seen]);
  };
  const pieces = runs.flatMap((run) => run.pieces.map((seen) => ({ run, seen })));
  let isFirstSweep = true;
  sweep(pieces, (base, at) => base.time(at), visit);
  isFirstSweep = false;
  // The reference that a host is drawn by may be wrong, so each of the others gets its own look.
  const bases = [...new Set(runs.map(({ base }) => base))];
  for (const reference of REFERENCES) {
    const measured = bases.filter((base) => base.anchors.has(reference));
    if (measured.length < 2 || measured.every((base) => base.basis === reference)) continue;
    const placeable = pieces.filter(({ run }) => run.base.anchors.has(reference));
    sweep(placeable, (base, at) => middle(base.place(reference, at)), visit);
  }
  return [...encounters.values()].flatMap((each) => [...each.values()]);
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
      if (isBetter(overlap, last.overlap)) Object.assign(last, { overlap, account });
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
  return !provesMore(recorded, fresh) && (revising || recorded.ongoing || recorded.id === undefined);
}

/** The latest time that a new leader had a lower term than the one before it. */
export function termRegressionIn(runs: readonly Run[]): Time | undefined {
  const starts = runs
    .flatMap(({ pieces }) => pieces.filter(({ tenure }, index) => tenure.term !== pieces[index - 1]?.tenure.term))
    .map(({ base, tenure }) => ({ tenure, lo: base.time(tenure.start.lo), hi: base.time(tenure.start.hi) }))
    .sort((a, b) => a.hi - b.hi);
  // Only the tenure before it counts: after a reset of the terms, each new one is lower than some old one.
  return starts.findLast(({ tenure, lo }, index) => {
    const before = starts[index - 1];
    const isLater = before && before.tenure.member !== tenure.member && before.hi < lo && !tenure.unseenStart;
    return isLater && compareTerms(tenure, before.tenure) < 0;
  })?.hi;
}

interface Viewpoint {
  /** Now, if a running daemon has told. */
  present?: Time;
  /** Whether the reader is the daemon that wrote this down, and may still correct it. */
  revises?(recorded: Overlap): boolean;
}

/** Every overlap in one election, oldest first, whichever daemons saw the two members. */
export function overlapsIn(
  evidence: Evidence,
  group: GroupEvidence,
  runs: readonly Run[],
  { present, revises = () => false }: Viewpoint,
): Found[] {
  const accounts = encountersOf(runs).flatMap(
    (encounter) => prove(encounter, group, (gap) => flapsNear(runs, encounter, gap)) ?? [],
  );
  const byPair = withoutRepeats(accounts);
  const unmatched: Found[] = [];
  for (const { base, overlap } of group.overlaps.values()) {
    const recorded = onAxis(overlap, (at) => base.time(at));
    const ofPair = byPair.get(pairOf(recorded)) ?? [];
    const next = firstWhere(ofPair, (found) => found.overlap.from > recorded.from);
    const near = ofPair.slice(Math.max(0, next - 2), next + 2).filter((found) => isSame(found.overlap, recorded));
    const match = near.find((found) => found.overlap.certainty === 'proven') ?? near[0];
    const twin =
      match ??
      unmatched.findLast(
        (found) =>
          pairOf(found.overlap) === pairOf(recorded) && recorded.id === undefined && isSame(found.overlap, recorded),
      );
    if (!twin) unmatched.push({ overlap: { ...recorded }, recorded });
    else if (!twin.recorded || isBetter(recorded, twin.recorded)) twin.recorded = recorded;
  }
  const all = [...byPair.values()].flat().concat(unmatched);
  for (const found of all) {
    const { account, recorded } = found;
    if (account && found.overlap.certainty !== 'possible')
      Object.assign(found.overlap, blame(evidence, group, account));
    const isFresh = account !== undefined && (!recorded || knowsMore(found.overlap, recorded, revises(recorded)));
    if (!isFresh && recorded) found.overlap = { ...recorded };
    else if (recorded)
      Object.assign(found.overlap, { id: recorded.id, incident: recorded.incident, provenAfter: recorded.provenAfter });
    if (found.overlap.certainty === 'possible') continue;
    const explained = causesOf(evidence, group, found.overlap, account);
    // The daemon may have read further back than this reader, and this reader may have sources that the daemon lacked.
    const [ours, theirs] = [explained.causes?.length ?? 0, recorded?.causes?.length ?? -1];
    if (isFresh || ours > theirs)
      Object.assign(found.overlap, explained, ours < theirs && { causes: recorded?.causes });
    const { ongoing, to } = found.overlap;
    found.overlap.live = (ongoing && present !== undefined && present - to < LIVE_WITHIN) || undefined;
  }
  return all.sort((a, b) => a.overlap.from - b.overlap.from);
}
