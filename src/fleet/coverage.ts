import type { Duration } from '../core/time.ts';
import type { Absence, Coverage, LaneEvidence } from './evidence.ts';
import type { BlindSpot, Span } from './model.ts';

/** `askedFrom` and `askedTo` say that someone chose that end, and that it is not just where the journals reach. */
type Window = Span & { askedFrom?: boolean; askedTo?: boolean };

/** The absences that reach into a window, cut to it, oldest first. */
export const spansOf = (absences: readonly Absence[], window: Window): BlindSpot[] =>
  absences
    .map(({ from, to, why, edge }) => ({
      from: Math.max(window.from, from?.base.time(from.at) ?? window.from),
      to: Math.min(window.to, to?.base.time(to.at) ?? window.to),
      why,
      edge: (edge && !(from ? window.askedTo : window.askedFrom)) || undefined,
    }))
    .filter(({ from, to }) => from < to)
    .sort((a, b) => a.from - b.from);

/** The parts of the first list that the second covers too. Both are sorted by their starts. */
function common(ours: readonly BlindSpot[], theirs: readonly Span[]): BlindSpot[] {
  const joined = union(theirs);
  let first = 0;
  return ours.flatMap((spot) => {
    while ((joined[first]?.to ?? Infinity) <= spot.from) first++;
    const parts: BlindSpot[] = [];
    for (let index = first, other = joined[index]; other && other.from < spot.to; other = joined[++index])
      parts.push({ ...spot, from: Math.max(spot.from, other.from), to: Math.min(spot.to, other.to) });
    return parts;
  });
}

function union(sorted: readonly Span[]): Span[] {
  const joined: Span[] = [];
  for (const { from, to } of sorted) {
    const last = joined.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else joined.push({ from, to });
  }
  return joined;
}

/** The time that spans cover, counted once where they overlap. They are sorted by their starts. */
export const lengthOf = (sorted: readonly Span[]): Duration =>
  union(sorted).reduce((sum, { from, to }) => sum + to - from, 0);

/** When no daemon at all could see a lane. `failures` gives the probes of it that one daemon had no answer to. */
export function absentSpans(
  { readers }: Pick<LaneEvidence, 'readers'>,
  window: Window,
  failures: (reader: Coverage) => readonly Absence[] = () => [],
): BlindSpot[] {
  const each = [...readers].map((reader) => spansOf(reader.absences.concat(failures(reader)), window));
  return each.length === 0 ? [] : each.reduce(common).sort((a, b) => a.from - b.from);
}
