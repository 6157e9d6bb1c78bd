import { firstWhere, largest } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import { atMost, BASIS, count, lengthInWords, moment, named, some, subject } from '../findings/words.ts';
import { LOOKBACK } from '../fleet/merge.ts';
import {
  type Finding,
  type Group,
  isClockJump,
  isSplitBrain,
  type Lane,
  type Span,
  STORE_LANE,
  type Timeline,
  type TimelineOverlap,
  touches,
} from '../fleet/model.ts';
import { type Hosts, magnitude, withHostJumps } from './clock-marks.ts';

/** What a member's clock did before and during an overlap. The focus is widened to show it. */
function clockStory(lane: Lane, hosts: Hosts, overlap: Span, focus: Span): { told: string[]; otherwise: string } {
  const before = { from: overlap.from - LOOKBACK, to: overlap.to + 1 };
  const host = hosts.get(lane.host);
  const jumps = withHostJumps(lane, host).filter(
    (mark) => isClockJump(mark) && touches({ from: mark.at, to: mark.at }, before),
  );
  const greatest = jumps.toSorted((a, b) => magnitude(b) - magnitude(a) || b.at - a.at).slice(0, 3);
  focus.from = Math.min(focus.from, greatest[0]?.at ?? Infinity);
  const told = greatest.map((jump) => {
    const lead = overlap.from - jump.at;
    const when = lead >= 0 ? `${formatDuration(lead)} before` : `${formatDuration(-lead)} after`;
    return `${subject(lane.name, jump)}, ${when} the overlap began.`;
  });
  if (!host) {
    const where = lane.host === undefined ? 'its host is not known' : `nothing was read from ${lane.host}`;
    return { told, otherwise: `What ${lane.name}'s clock did could not be seen: ${where}.` };
  }
  const watched = host.blind.some((spot) => touches(spot, before)) ? ', as far as it was watched' : '';
  return { told, otherwise: `${lane.name}'s clock did not step in the ${formatDuration(LOOKBACK)} before${watched}.` };
}

function overlapFinding(group: Group, overlap: TimelineOverlap, hosts: Hosts): Finding {
  const lane = (name: string) => group.lanes.find((known) => known.name === name);
  const [stale, successor] = [lane(overlap.stale), lane(overlap.successor)] as [Lane, Lane];
  const focus = { from: overlap.from, to: overlap.to };
  const staleClock = clockStory(stale, hosts, overlap, focus);
  const holder = lane(STORE_LANE)?.marks.findLast(({ at }) => at <= overlap.to);
  const led = overlap.certainty === 'proven' ? 'both led' : 'seem to have both led';
  const blind = [stale, successor].flatMap(({ name, blind }) =>
    blind
      .filter((spot) => touches(spot, overlap))
      .slice(0, 1)
      .map(({ why }) => `${name} could not be seen for part of it: ${why}.`),
  );
  return {
    level: isSplitBrain(overlap) ? 'critical' : 'warning',
    headline: `In ${group.name}, ${stale.name} and ${successor.name} ${led} ${lengthInWords(overlap)}.`,
    details: [
      `At ${moment(overlap.from)}, ${named(successor)} claimed the lead while the stale member, ${named(stale)}, still claimed it.`,
      ...(staleClock.told.length > 0 ? staleClock.told : [staleClock.otherwise]),
      ...clockStory(successor, hosts, overlap, focus).told,
      ...(holder ? [`The store ${holder.text}.`] : []),
      ...blind,
      overlap.certainty === 'apparent'
        ? "This is no proof: only the hosts' wall clocks align them. Add --prometheus, or give the daemons' URLs."
        : overlap.fenced
          ? "The system refuses the stale member's writes, so this is no split brain."
          : `The bounds rest on ${BASIS[overlap.basis]}. They prove that both believed they led, not that both wrote.`,
    ],
    focus,
  };
}

export function electionFindings(group: Group, hosts: Hosts): Finding[] {
  const found = group.overlaps.filter(({ certainty }) => certainty !== 'possible');
  const splitBrains = found.filter(isSplitBrain);
  const candidates = splitBrains.length > 0 ? splitBrains : found;
  const gravest = largest(candidates, ({ length }) => length.lo);
  const latest = candidates.at(-1);
  if (!gravest || !latest) return [];
  // Whoever was paged just now wants the latest, even if last week's was longer.
  const finding = overlapFinding(group, latest, hosts);
  if (found.length > 1) {
    const longest =
      gravest === latest
        ? 'and the longest'
        : `of which the longest, at ${moment(gravest.from)}, went on ${lengthInWords(gravest)}`;
    finding.details.splice(
      -1,
      0,
      `This is the latest of ${count(found.length, 'overlap')} in this election, ${longest}.`,
    );
  }
  return [finding];
}

const wasLostLeading = ({ tenures, blind }: Lane) =>
  blind.some(({ from, to }) => {
    const last = tenures[firstWhere(tenures, (bar) => bar.from > from) - 1];
    return last !== undefined && from <= last.latest + 1 && to > last.to;
  });

/** The finding that there was no overlap, with all that qualifies it. */
export function allClear({ from, to, groups, gaps, hosts }: Timeline): Finding {
  const elections = groups.filter(({ kind }) => kind === 'election');
  const details: string[] = [];
  const doubts = elections.flatMap(({ overlaps }) => overlaps);
  const widest = largest(doubts, ({ length }) => length.hi);
  if (widest) {
    details.push(
      `An overlap cannot be ruled out at ${count(doubts.length, 'handover')}. The widest doubt is ${atMost(widest.length)}, at ${moment(widest.from)}.`,
    );
  }
  const lone = elections.filter(({ lanes }) => lanes.filter(({ name }) => name !== STORE_LANE).length < 2);
  if (lone.length > 0) {
    details.push(
      `Fewer than two members of ${some(lone.map(({ name }) => name))} are in view, so no overlap could show. skewwatch report merges the journals of all members' hosts.`,
    );
  }
  const members = (test: (lane: Lane) => boolean) =>
    elections.flatMap(({ name, lanes }) =>
      lanes.filter((lane) => lane.name !== STORE_LANE && test(lane)).map((lane) => `${name}/${lane.name}`),
    );
  const lost = members(wasLostLeading);
  if (lost.length > 0) details.push(`${some(lost)} went out of view while leading.`);
  const unwatched = members(({ blind }) => blind.some((spot) => spot.to - spot.from > (to - from) / 2));
  if (unwatched.length > 0) details.push(`${some(unwatched)} could not be seen for most of this time.`);
  if (gaps.length > 0) details.push('Some sources could not be read in full, so an overlap may have been missed.');
  const unaligned =
    elections.length > 0 &&
    new Set(hosts.map(({ host }) => host)).size > 1 &&
    hosts.some(({ basis }) => basis === 'wall');
  if (unaligned) details.push('Some hosts are aligned by their wall clocks alone, which could hide an overlap.');
  const level = gaps.length + lost.length + unwatched.length > 0 || unaligned ? 'warning' : 'ok';
  if (elections.length === 0) return { level, headline: 'No election is on record.', details };
  const headline = `No two leaders were ${details.length > 0 ? 'proven' : 'seen'} in ${some(elections.map(({ name }) => name))}.`;
  return { level, headline, details, focus: widest && { from: widest.from, to: widest.to } };
}
