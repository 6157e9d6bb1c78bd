import { firstWhere } from '../core/collections.ts';
import type { Duration } from '../core/time.ts';
import {
  isClockJump,
  isSameJump,
  type Lane,
  type Mark,
  SAME_JUMP_WITHIN,
  type Time,
  type Timeline,
} from '../fleet/model.ts';

export const magnitude = ({ size = 0 }: Mark): Duration => Math.abs(size);

export type Hosts = Map<string | undefined, Lane>;

export const hostLanes = ({ groups }: Timeline): Hosts =>
  new Map(groups.find(({ kind }) => kind === 'clock')?.lanes.map((lane) => [lane.name, lane]));

/** A member's marks together with its host's clock jumps, oldest first, each jump once. */
export function withHostJumps(lane: Lane, host: Lane | undefined): Mark[] {
  if (!host || host === lane) return lane.marks;
  const jumps = host.marks.filter(isClockJump);
  const from = (time: Time) => firstWhere(jumps, ({ at }) => at > time);
  const isRepeat = (mark: Mark) =>
    jumps
      .slice(from(mark.at - SAME_JUMP_WITHIN), from(mark.at + SAME_JUMP_WITHIN))
      .some((jump) => isSameJump(jump, mark));
  const own = lane.marks.filter((mark) => !(isClockJump(mark) && isRepeat(mark)));
  return own.concat(jumps).sort((a, b) => a.at - b.at);
}
