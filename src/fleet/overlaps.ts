import { type Bracket, intersect, middle, radius } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { Overlap, Tenure } from '../election/model.ts';
import { overlapOf } from '../election/trackers/overlap.ts';
import { REFERENCES, type TimeBase } from './alignment.ts';
import type { GroupEvidence, SeenTenure } from './evidence.ts';
import type { Basis, Time, TimelineOverlap } from './model.ts';

/** Tenures drawn this near to each other are put to the proof. */
const NEAR: Duration = 0.1;
const NO_OVERLAP: Bracket = { lo: 0, hi: 0 };

/** The tenure on another axis. Each edge is widened by the doubt about where it lies there. */
function moved({ tenure, base }: SeenTenure, basis: Exclude<Basis, 'uptime'>): Tenure {
  const place = (at: Instant) =>
    basis === 'wall' ? { lo: base.byWall(at), hi: base.byWall(at) } : base.place(basis, at);
  const edge = ({ lo, hi }: Bracket) => ({ lo: place(lo).lo, hi: place(hi).hi });
  return { ...tenure, since: place(tenure.since).hi, start: edge(tenure.start), end: edge(tenure.end) };
}

/** Takes the tightest answer that does not contradict a more trusted reference's. */
function prove(a: SeenTenure, b: SeenTenure, fenced: boolean): { overlap?: Overlap; basis: Basis } {
  if (a.base === b.base) return { overlap: overlapOf(a.tenure, b.tenure, fenced), basis: 'uptime' };
  const by = (basis: Exclude<Basis, 'uptime'>) => ({
    overlap: overlapOf(moved(a, basis), moved(b, basis), fenced),
    basis,
  });
  const shared = REFERENCES.filter((reference) => a.base.anchors.has(reference) && b.base.anchors.has(reference));
  if (shared.length === 0) return by('wall');
  return shared.map(by).reduce((best, next) => {
    const [known, offered] = [best.overlap?.length ?? NO_OVERLAP, next.overlap?.length ?? NO_OVERLAP];
    const provesMore = !best.overlap?.proven && next.overlap?.proven;
    const losesProof = best.overlap?.proven && !next.overlap?.proven;
    return intersect(known, offered) && !losesProof && (provesMore || radius(offered) < radius(known)) ? next : best;
  });
}

function drawn(
  { stale, successor, proven, length, ongoing, fenced }: Overlap,
  basis: Basis,
  from: Time,
  to: Time,
): TimelineOverlap {
  const certainty = !proven ? 'possible' : basis === 'wall' ? 'apparent' : 'proven';
  return {
    stale,
    successor,
    from: Math.min(from, to),
    to: Math.max(from, to),
    length,
    certainty,
    ongoing,
    fenced,
    basis,
  };
}

function between(a: SeenTenure, b: SeenTenure, fenced: boolean): TimelineOverlap | undefined {
  const { overlap, basis } = prove(a, b, fenced);
  if (!overlap) return undefined;
  const [start, end] = overlap.proven ? (['hi', 'lo'] as const) : (['lo', 'hi'] as const);
  const from = Math.max(a.base.time(a.tenure.start[start]), b.base.time(b.tenure.start[start]));
  const to = Math.min(a.base.time(a.tenure.end[end]), b.base.time(b.tenure.end[end]));
  // A journal may break off in the middle of the overlap.
  const first = a.base.time(a.tenure.end.hi) <= b.base.time(b.tenure.end.hi) ? a : b;
  return drawn({ ...overlap, ongoing: first.tenure.open }, basis, from, to);
}

/** Calls `visit` for each handover, and for each two tenures that come near each other on this axis. */
function sweep(
  tenures: readonly SeenTenure[],
  time: (base: TimeBase, at: Instant) => Time,
  visit: (earlier: SeenTenure, later: SeenTenure) => void,
): void {
  const spans = tenures
    .map((seen) => ({ seen, from: time(seen.base, seen.tenure.start.lo), to: time(seen.base, seen.tenure.end.hi) }))
    .sort((a, b) => a.from - b.from);
  let active: typeof spans = [];
  for (const span of spans) {
    // The last to end stays however long ago that was: poorly aligned hosts may have overlapped all the same.
    const lastEnd = active.reduce((last, { to }) => Math.max(last, to), -Infinity);
    active = active.filter(({ to }) => to >= Math.min(lastEnd, span.from - NEAR));
    for (const { seen } of active) if (seen.tenure.member !== span.seen.tenure.member) visit(seen, span.seen);
    active.push(span);
  }
}

const RANK = { possible: 0, apparent: 1, proven: 2 };

/** As a daemon wrote them down. It may have done so before the successor's next answer raised the upper bound. */
const quoted = new WeakSet<TimelineOverlap>();

const isBetter = (a: TimelineOverlap, b: TimelineOverlap) =>
  (RANK[a.certainty] - RANK[b.certainty] ||
    Number(quoted.has(b)) - Number(quoted.has(a)) ||
    a.length.lo - b.length.lo ||
    Number(b.ongoing) - Number(a.ongoing) ||
    b.length.hi - a.length.hi) > 0;

/** Several daemons, or one daemon and this proof, can find the same overlap. The best account of it is kept. */
function withoutRepeats(overlaps: TimelineOverlap[]): TimelineOverlap[] {
  const byPair = new Map<string, TimelineOverlap[]>();
  for (const overlap of overlaps.sort((a, b) => a.from - b.from)) {
    const kept = byPair.getOrInsertComputed([overlap.stale, overlap.successor].sort().join('\n'), () => []);
    const last = kept.at(-1);
    const better = last && isBetter(last, overlap) ? last : overlap;
    const same = last && Math.min(last.to, overlap.to) - overlap.from >= (better.to - better.from) / 2;
    if (same) kept[kept.length - 1] = better;
    else kept.push(overlap);
  }
  return [...byPair.values()].flat().sort((a, b) => a.from - b.from);
}

/** Every overlap in one election, whichever daemons saw the two tenures. */
export function overlapsIn({ lanes, overlaps, fenced }: GroupEvidence): TimelineOverlap[] {
  const found = [...overlaps.values()].map(({ base, overlap }) => {
    const { since, length } = overlap;
    return drawn(overlap, 'uptime', base.time(since), base.time(since + length.lo));
  });
  for (const overlap of found) quoted.add(overlap);
  const visit = (earlier: SeenTenure, later: SeenTenure) => {
    const overlap = between(earlier, later, fenced);
    if (overlap) found.push(overlap);
  };
  const tenures = [...lanes.values()].flatMap((lane) => lane.tenures);
  sweep(tenures, (base, at) => base.time(at), visit);
  // The reference that a host is drawn by may be wrong, so each of the others gets its own look.
  const bases = [...new Set(tenures.map(({ base }) => base))];
  for (const reference of REFERENCES) {
    const measured = bases.filter((base) => base.anchors.has(reference));
    if (measured.length < 2 || measured.every((base) => base.basis === reference)) continue;
    const placeable = tenures.filter(({ base }) => base.anchors.has(reference));
    sweep(placeable, (base, at) => middle(base.place(reference, at)), visit);
  }
  return withoutRepeats(found);
}
