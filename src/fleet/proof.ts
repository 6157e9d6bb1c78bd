import { type Bracket, intersect, radius } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { Fencing, Tenure } from '../election/model.ts';
import { compareTerms, meetingOf } from '../election/trackers/overlap.ts';
import { type Placement, REFERENCES, type TimeBase } from './alignment.ts';
import { overBy, type SeenTenure } from './evidence.ts';
import type { Basis, Overlap } from './model.ts';
import { gaveWay, type Run, wasSeenToBegin } from './runs.ts';

/** Two runs of yeses, and those of their pieces that come near each other. */
export interface Encounter {
  runs: [Run, Run];
  pairs: [SeenTenure, SeenTenure][];
}

/** An overlap as one pair of runs shows it. `meeting` holds the two pieces in which it was last proven. */
export interface Account {
  overlap: Overlap;
  runs: [Run, Run];
  meeting: [SeenTenure, SeenTenure];
}

interface Axis {
  basis: Basis;
  place(base: TimeBase, at: Instant): Placement;
  /** For how long its own clock may have stood still in a span of it. */
  lostIn?(span: Bracket): Duration;
}

/** Two daemons are not heard at one moment. Last yeses this close together are both of the present. */
const HEARD_TOGETHER: Duration = 10;
/** Where both members answer late, one must go on saying yes for this many gaps, which flapping would not let it. */
const STEADY_GAPS = 3;
/** In an election that is seen to flap, both must: by chance they would be heard to say no long before. */
const FLAPPING_GAPS = 20;
const NO_OVERLAP: Bracket = { lo: 0, hi: 0 };

/** The axes on which both clocks can be placed, the most trusted first. */
function axesOf(a: TimeBase, b: TimeBase, clocks: readonly TimeBase[]): Axis[] {
  if (a === b) return [{ basis: 'uptime', place: (_, at) => ({ lo: at, hi: at }), lostIn: (span) => a.frozenIn(span) }];
  const hubs = [a, b, ...a.exchanges.keys()].filter((hub) =>
    [a, b].every((base) => base === hub || base.exchanges.has(hub)),
  );
  const references = REFERENCES.filter((reference) => a.anchors.has(reference) && b.anchors.has(reference));
  const axes = [
    ...hubs.map(
      (hub): Axis => ({
        basis: 'hub',
        place: (base, at) => base.placeOnHub(hub, at, clocks),
        lostIn: (span) =>
          Math.max(hub.frozenIn(span), ...[a, b].map(({ exchanges }) => exchanges.get(hub)?.gainIn(span) ?? 0)),
      }),
    ),
    ...references.map((basis): Axis => ({ basis, place: (base, at) => base.place(basis, at) })),
  ];
  return axes.length > 0 ? axes : [{ basis: 'wall', place: (base, at) => base.placeByWall(at) }];
}

/** The tenure on another axis. Each edge is widened by the error in placing it there. */
function moved({ tenure, base }: SeenTenure, { basis, place }: Axis): Tenure {
  if (basis === 'uptime') return tenure;
  const sure = (at: Instant) => {
    const placed = place(base, at);
    return placed.sure ?? placed;
  };
  const { start, end } = tenure;
  return {
    ...tenure,
    start: { lo: place(base, start.lo).lo, hi: sure(start.hi).hi },
    end: { lo: sure(end.lo).lo, hi: place(base, end.hi).hi },
  };
}

/** The latest that a run can have ended, if the member has been heard to say no since. */
function endOf(run: Run, axis: Axis): number {
  const { base, last, pieces } = run;
  const { hi } = axis.place(base, last.end.hi);
  if (gaveWay(run)) return hi;
  const heardNo = overBy(pieces.at(-1) as SeenTenure);
  return heardNo === undefined ? Infinity : hi + Math.max(0, heardNo - base.time(last.end.hi));
}

/** The longest that it can have lasted: every moment counts in which neither member was heard to say no. */
function outerBounds([a, b]: [Run, Run], axis: Axis, proven: boolean) {
  const [starts, ends] = [
    [a, b].map((run) => ({ run, ...axis.place(run.base, run.first.start.lo) })),
    [a, b].map((run) => ({ run, ...axis.place(run.base, run.last.end.hi) })),
  ];
  const seenStarts = starts.filter(({ run, sure }) => wasSeenToBegin(run) && (axis.basis === 'wall' || !sure));
  const later = starts.reduce((x, y) => (y.lo > x.lo ? y : x));
  const sooner = ends.reduce((x, y) => (y.hi < x.hi ? y : x));
  // One that still leads was last asked a moment ago, and may well have gone on until the other ended.
  const closed = ends.filter(({ run, hi }) => gaveWay(run) && hi - sooner.hi < HEARD_TOGETHER);
  // Any later "no" ends a proven overlap. For a mere handover that would make a suspect of every crash.
  const end = Math.min(...(proven ? [a, b].map((run) => endOf(run, axis)) : closed.map(({ hi }) => hi)));
  const ongoing = end === Infinity;
  const span = { lo: later.lo, hi: ongoing ? sooner.hi : end };
  return {
    longest: span.hi - span.lo + (axis.lostIn?.(span) ?? 0),
    unseenStart: !seenStarts.includes(later) || undefined,
    ongoing,
  };
}

/** A leader of an older term is fenced, unless it goes on for longer than its system lets one that has no quorum. */
function isFenced([a, b]: [SeenTenure, SeenTenure], { fenced, resignsWithin = Infinity }: Fencing, proven: Duration) {
  const steadyFor = ({ tenure }: SeenTenure) => tenure.end.lo - (tenure.steadySince ?? tenure.start.hi);
  const lingered = Math.min(proven, steadyFor(a), steadyFor(b));
  return fenced && compareTerms(a.tenure, b.tenure) !== 0 && lingered <= resignsWithin;
}

function accountOn(
  axis: Axis,
  { runs, pairs }: Encounter,
  fencing: Fencing,
  flaps: (gap: Duration) => boolean,
): Account | undefined {
  const met = pairs.flatMap((pair) => {
    const [a, b] = [moved(pair[0], axis), moved(pair[1], axis)];
    const meeting = meetingOf(a, b);
    if (!meeting) return [];
    const assumes = a.gap !== undefined && b.gap !== undefined ? Math.max(a.gap, b.gap) : undefined;
    const isSteady = (gap: Duration) =>
      meeting.length.lo > FLAPPING_GAPS * gap ||
      (Math.max(a.end.lo, b.end.lo) - meeting.since > STEADY_GAPS * gap && !flaps(gap));
    const proven = meeting.proven && (assumes === undefined || isSteady(assumes));
    return [{ pair, proven, assumes, length: meeting.length, fenced: isFenced(pair, fencing, meeting.length.lo) }];
  });
  const proofs = met.filter(({ proven }) => proven);
  const unfenced = proofs.filter(({ fenced }) => !fenced);
  const counted = [unfenced, proofs, met].find((list) => list.length > 0);
  const last = counted?.at(-1);
  if (!counted || !last) return undefined;

  const [start, end] = last.proven ? (['hi', 'lo'] as const) : (['lo', 'hi'] as const);
  const edges = counted.flatMap(({ pair: [a, b] }) => [
    Math.max(a.base.time(a.tenure.start[start]), b.base.time(b.tenure.start[start])),
    Math.min(a.base.time(a.tenure.end[end]), b.base.time(b.tenure.end[end])),
  ]);
  const least = last.proven ? counted.reduce((sum, { length }) => sum + length.lo, 0) : 0;
  const { longest, unseenStart, ongoing } = outerBounds(runs, axis, last.proven);
  const begins = ({ base, first }: Run) => base.time(Math.min(first.since, first.start.hi));
  const [earlier, later] = runs.toSorted((a, b) => begins(a) - begins(b)) as [Run, Run];
  const overlap: Overlap = {
    members: [earlier.lane.name, later.lane.name],
    from: edges.reduce((a, b) => Math.min(a, b)),
    to: edges.reduce((a, b) => Math.max(a, b)),
    length: { lo: least, hi: Math.max(least, longest) },
    certainty: !last.proven ? 'possible' : axis.basis === 'wall' ? 'apparent' : 'proven',
    ongoing,
    unseenStart,
    fenced: last.fenced,
    assumes: last.proven && counted.every(({ assumes }) => assumes) ? last.assumes : undefined,
    basis: axis.basis,
  };
  return { overlap, runs: [earlier, later], meeting: earlier === runs[0] ? last.pair : [last.pair[1], last.pair[0]] };
}

/**
 * Puts two runs to the proof, and takes the tightest answer that does not contradict a more trusted axis's.
 * `clocks` are those of all the election's daemons.
 * `flaps` tells whether the election was seen to have a tenure as short as a gap, near this time.
 */
export function prove(
  encounter: Encounter,
  fencing: Fencing,
  clocks: readonly TimeBase[],
  flaps: (gap: Duration) => boolean,
): Account | undefined {
  const [a, b] = encounter.runs;
  const isProven = (account?: Account) => account !== undefined && account.overlap.certainty !== 'possible';
  return axesOf(a.base, b.base, clocks)
    .map((axis) => accountOn(axis, encounter, fencing, flaps))
    .reduce((best, next) => {
      const [known, offered] = [best?.overlap.length ?? NO_OVERLAP, next?.overlap.length ?? NO_OVERLAP];
      if (isProven(best) && !isProven(next)) return best;
      const better = (isProven(next) && !isProven(best)) || radius(offered) < radius(known);
      return better && intersect(known, offered) ? next : best;
    });
}
