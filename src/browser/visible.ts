import { type Group, isClockJump, type Lane } from '../fleet/model.ts';

const MAX_LANES = 120;
/** So few groups fit on a screen in their usual order. */
const FEW_GROUPS = 4;

/** The groups whose names match, and within the limit those lanes first that have something to show. */
export function visible(groups: readonly Group[], filter: string): { groups: Group[]; hidden: number } {
  const matches = (name = '') => name.toLowerCase().includes(filter);
  const named = ({ name, host }: Lane) => matches(name) || matches(host);
  const trouble = ({ overlaps, lanes }: Group) =>
    overlaps.some(({ certainty }) => certainty !== 'possible')
      ? 2
      : Number(lanes.some(({ marks }) => marks.some(({ type }) => type === 'violation')));
  // An election is shown whole: no filter may hide the second leader.
  const wanted = groups.flatMap((group) => {
    const lanes =
      matches(group.name) || (group.kind === 'election' && group.lanes.some(named))
        ? group.lanes
        : group.lanes.filter(named);
    return lanes.length > 0 ? [{ ...group, lanes }] : [];
  });
  let room = MAX_LANES;
  let hidden = 0;
  const shown = wanted
    .sort((a, b) => (wanted.length > FEW_GROUPS ? trouble(b) - trouble(a) : 0))
    .flatMap((group) => {
      const overlapping = new Set(
        group.overlaps.flatMap(({ members, certainty }) => (certainty === 'possible' ? [] : members)),
      );
      const interest = ({ name, tenures, marks }: Lane) =>
        overlapping.has(name) ? 2 : Number(tenures.length > 0 || marks.some(isClockJump));
      const kept = new Set(
        group.lanes
          .toSorted((a, b) => interest(b) - interest(a))
          .slice(0, room < 2 ? 0 : Math.min(room, MAX_LANES / 3)),
      );
      room -= kept.size;
      hidden += group.lanes.length - kept.size;
      const lanes = group.lanes.filter((lane) => kept.has(lane));
      const names = new Set(lanes.map(({ name }) => name));
      const overlaps = group.overlaps.filter(({ members }) => members.every((name) => names.has(name)));
      return lanes.length > 0 ? [{ ...group, lanes, overlaps }] : [];
    });
  return { groups: shown, hidden };
}
