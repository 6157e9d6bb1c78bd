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

export const hostLanes = ({ groups }: Pick<Timeline, 'groups'>): Hosts =>
  new Map(groups.find(({ kind }) => kind === 'clock')?.lanes.map((lane) => [lane.name, lane]));

/** A member's marks, but for the clock jumps that its host saw too. */
export function withoutHostJumps(lane: Lane, host: Lane | undefined): Mark[] {
  if (!host || host === lane) return lane.marks;
  const from = (time: Time) => firstWhere(host.marks, ({ at }) => at > time);
  const isRepeat = (mark: Mark) =>
    host.marks
      .slice(from(mark.at - SAME_JUMP_WITHIN), from(mark.at + SAME_JUMP_WITHIN))
      .some((jump) => isClockJump(jump) && isSameJump(jump, mark));
  return lane.marks.filter((mark) => !(isClockJump(mark) && isRepeat(mark)));
}

/** A member's marks together with its host's clock jumps, oldest first, each jump once. */
export function withHostJumps(lane: Lane, host: Lane | undefined): Mark[] {
  if (!host || host === lane) return lane.marks;
  return withoutHostJumps(lane, host)
    .concat(host.marks.filter(isClockJump))
    .sort((a, b) => a.at - b.at);
}
