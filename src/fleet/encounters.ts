import { middle } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';
import { REFERENCES, type TimeBase } from './alignment.ts';
import type { SeenTenure } from './evidence.ts';
import type { Time } from './model.ts';
import type { Encounter } from './proof.ts';
import type { Run } from './runs.ts';

/** Tenures drawn this near to each other are put to the proof. */
const NEAR: Duration = 0.1;
/** With very many claimants the pairs grow as the square, so each tenure is compared with only so many others. */
const MAX_COMPARED = 16;

interface Piece {
  run: Run;
  seen: SeenTenure;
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

/** The pairs of runs that are worth putting to the proof. */
export function encountersOf(runs: readonly Run[]): Encounter[] {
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
