import type { LaneEvidence } from './evidence.ts';
import type { Time } from './model.ts';

type PlacedMark = Omit<LaneEvidence['marks'][number], 'at' | 'since'> & { at: Time; since: Time };

/** A lane's marks on the timeline's axis, in the order in which they were read. */
export type MarksOf = (lane?: LaneEvidence) => readonly PlacedMark[];

/** Each overlap searches its members' marks, so they are placed once for all. New evidence can move them: do not keep this. */
export function placedMarks(): MarksOf {
  const placed = new Map<LaneEvidence, PlacedMark[]>();
  const place = ({ marks }: LaneEvidence) =>
    marks.map((mark) => ({ ...mark, at: mark.base.time(mark.at), since: mark.base.time(mark.since ?? mark.at) }));
  return (lane) => (lane ? placed.getOrInsertComputed(lane, place) : []);
}
