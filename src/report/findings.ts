import { largest } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import { gravestFirst } from '../findings/finding.ts';
import type { Finding, Report } from '../findings/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { count, moment, some, subject } from '../findings/words.ts';
import { type BlindSpot, type Group, isClockJump, isSameJump, type Mark, type Timeline } from '../fleet/model.ts';
import { type Hosts, hostLanes, magnitude } from './clock-marks.ts';
import { allClear, electionFindings } from './election-findings.ts';
import { isNegligible } from './event-list.ts';
import { ttlFinding } from './ttl-findings.ts';

const MAX_UNSEEN = 50;
/** On a hub, each agent's record begins at a moment of its own. */
const MAX_EDGES = 5;

/** While an observer's VM is paused, every clock that it reads gains on its own. */
const mayBeFreeze = ({ type, size = 0 }: Mark) => (type === 'member_step' || type === 'store_step') && size > 0;

function clockFindings({ groups, from }: Timeline, hosts: Hosts): Finding[] {
  const jumps = groups.flatMap(({ lanes }) =>
    lanes.flatMap((lane) => {
      // A member on a host that was watched would only repeat what that host saw.
      if (hosts.has(lane.host) && hosts.get(lane.host) !== lane) return [];
      const notable = lane.marks.filter(
        (mark) => isClockJump(mark) && mark.at >= from && magnitude(mark) >= thresholds.clockJump,
      );
      return notable.map((mark) => ({ name: lane.name, host: lane.host ?? lane.name, mark }));
    }),
  );
  const freezes = jumps.filter(({ mark }) => mark.type === 'freeze');
  const [first, ...smaller] = jumps
    .filter(({ mark }) => !mayBeFreeze(mark) || !freezes.some((freeze) => isSameJump(freeze.mark, mark)))
    .sort((a, b) => magnitude(b.mark) - magnitude(a.mark) || b.mark.at - a.mark.at);
  if (!first) return [];
  const sentence = ({ name, mark }: typeof first) => `${subject(name, mark)}, at ${moment(mark.at)}.`;
  const alike = new Set(
    smaller.filter(({ mark }) => mayBeFreeze(first.mark) && mayBeFreeze(mark) && isSameJump(first.mark, mark)),
  );
  const together = [...new Set([first, ...alike].map(({ host }) => host))].sort();
  const isShared = together.length > 1;
  const others = smaller.filter((jump) => !alike.has(jump));
  const details = others.slice(0, 3).map(sentence);
  if (isShared)
    details.unshift("A pause of the observer's VM looks the same, so it cannot be told whose clock it was.");
  if (others.length > 3) details.push(`There were ${count(others.length - 3, 'smaller jump')}.`);
  return [
    {
      level: 'warning',
      code: 'clock_jump',
      subject: `clock ${first.name}`,
      headline: isShared
        ? `The clocks of ${some(together)} seemed to jump forward ${formatDuration(magnitude(first.mark))} together, at ${moment(first.mark.at)}.`
        : sentence(first),
      details,
      focus: { from: first.mark.at, to: first.mark.at },
    },
  ];
}

/** What could not be seen, the longest first. */
export function unseenIn({ groups, gaps }: Timeline): string[] {
  const byCause = new Map<string, { lanes: Set<string>; spots: Map<number, BlindSpot> }>();
  for (const { kind, name, lanes } of groups) {
    for (const lane of lanes) {
      for (const spot of lane.blind) {
        if (isNegligible(spot)) continue;
        const cause = byCause.getOrInsertComputed(spot.why, () => ({ lanes: new Set<string>(), spots: new Map() }));
        cause.lanes.add(
          kind === 'clock' ? `the clock of ${lane.name}` : kind === 'probe' ? lane.name : `${name}/${lane.name}`,
        );
        cause.spots.set(spot.from, spot);
      }
    }
  }
  const sentences = [...byCause].map(([why, { lanes, spots }]) => {
    const { from, to, edge } = largest([...spots.values()], (spot) => spot.to - spot.from) as BlindSpot;
    const often = spots.size > 1 ? `${count(spots.size, 'time')}, the longest ` : '';
    return {
      length: to - from,
      edge,
      text: `${some([...lanes])}, ${often}for ${formatDuration(to - from)} from ${moment(from)}: ${why}.`,
    };
  });
  let edges = 0;
  const shown = sentences
    .sort((a, b) => b.length - a.length)
    .filter(({ edge }) => !edge || ++edges <= MAX_EDGES)
    .slice(0, MAX_UNSEEN)
    .map(({ text }) => text);
  const rest = sentences.length - shown.length;
  return [...gaps, ...shown, ...(rest > 0 ? [`${count(rest, 'more blind spot')} besides.`] : [])];
}

/** The gravest first. */
export function findingsIn(timeline: Timeline): Finding[] {
  const hosts = hostLanes(timeline);
  const of = (kind: Group['kind']) => timeline.groups.filter((group) => group.kind === kind);
  const overlaps = of('election').flatMap(electionFindings);
  const onlyStores = of('election').length === 0 && of('ttl').length > 0;
  const findings = [
    ...overlaps.sort((a, b) => (b.focus?.to ?? 0) - (a.focus?.to ?? 0)),
    ...of('ttl').map((group) => ttlFinding(group, timeline)),
    ...(overlaps.length === 0 && !onlyStores ? [allClear(timeline)] : []),
    ...clockFindings(timeline, hosts),
  ];
  return findings.sort(gravestFirst);
}

export const reportOn = (timeline: Timeline): Report => ({
  format: 1,
  findings: findingsIn(timeline),
  unseen: unseenIn(timeline),
  timeline,
});
