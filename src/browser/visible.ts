import type { Finding } from '../findings/model.ts';
import { type Group, isClockJump, type Lane, type Span, touches } from '../fleet/model.ts';

/** So few groups fit on a screen in their usual order. */
const FEW_GROUPS = 4;

export const matcher = (filter: string) => {
  const wanted = filter.trim().toLowerCase();
  return (...names: (string | undefined)[]) => names.some((name = '') => name.toLowerCase().includes(wanted));
};

/** What a filter leaves. An election stays whole, with its hosts' clocks: no filter may hide a second leader or a cause. */
export function matching(groups: readonly Group[], filter: string): Group[] {
  const matches = matcher(filter);
  const isNamed = ({ name, host }: Lane) => matches(name, host);
  const whole = new Set(
    groups.filter(({ kind, name, lanes }) => matches(name) || (kind === 'election' && lanes.some(isNamed))),
  );
  const hosts = new Set(whole.values().flatMap(({ lanes }) => lanes.map(({ host }) => host)));
  return groups.flatMap((group) => {
    if (whole.has(group)) return group;
    const lanes = group.lanes.filter((lane) => isNamed(lane) || (group.kind === 'clock' && hosts.has(lane.name)));
    return lanes.length > 0 ? { ...group, lanes } : [];
  });
}

interface Choice {
  filter: string;
  span: Span;
  /** Its subject comes first. */
  finding?: Finding;
  maxLanes: number;
}

/** The lanes to draw. Those that were asked for come first, then those with something to show. */
export function visible(all: readonly Group[], { filter, span, finding, maxLanes }: Choice) {
  const matches = matcher(filter);
  const isSubject = ({ kind }: Group, name: string) => finding?.subject === `${kind} ${name}`;
  const isInView = ({ at }: { at: number }) => at >= span.from && at <= span.to;
  const hasFault = ({ marks }: Lane) =>
    marks.some((mark) => isInView(mark) && (mark.type === 'violation' || isClockJump(mark)));
  const overlapsOf = ({ overlaps }: Group) =>
    overlaps.filter((overlap) => overlap.certainty !== 'possible' && touches(overlap, span));
  const groups = matching(all, filter);
  const rank = (group: Group) => {
    if (isSubject(group, group.name) || group.lanes.some(({ name }) => isSubject(group, name))) return 3;
    if (groups.length <= FEW_GROUPS) return 0;
    return overlapsOf(group).length > 0 ? 2 : Number(group.lanes.some(hasFault));
  };
  const ranks = new Map(groups.map((group) => [group, rank(group)]));
  groups.sort((a, b) => (ranks.get(b) ?? 0) - (ranks.get(a) ?? 0));

  let room = maxLanes;
  const shown = groups.flatMap((group) => {
    if (room < 2) return [];
    const overlapping = new Set(overlapsOf(group).flatMap(({ members }) => members));
    const interest = (lane: Lane) =>
      8 * Number(overlapping.has(lane.name) || isSubject(group, lane.name)) +
      4 * Number(lane.name.toLowerCase() === filter.trim().toLowerCase()) +
      2 * Number(matches(lane.name, lane.host)) +
      Number(lane.tenures.some((bar) => touches(bar, span)) || hasFault(lane));
    const interests = new Map(group.lanes.map((lane) => [lane, interest(lane)]));
    const byInterest = group.lanes.toSorted((a, b) => (interests.get(b) ?? 0) - (interests.get(a) ?? 0));
    // One large group must leave room for the next.
    const kept = new Set(byInterest.slice(0, Math.min(room, maxLanes / 2)));
    room -= kept.size;
    const lanes = group.lanes.filter((lane) => kept.has(lane));
    const names = new Set(lanes.map(({ name }) => name));
    return {
      ...group,
      lanes,
      overlaps: group.overlaps.filter(({ members }) => members.every((name) => names.has(name))),
    };
  });
  const hidden = groups.reduce((sum, { lanes }) => sum + lanes.length, 0) - (maxLanes - room);
  return { groups: shown, hidden };
}
