import { largest } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import { count, moment, named, some, subject } from '../findings/words.ts';
import {
  type Finding,
  type Group,
  isClockJump,
  type Report,
  type Span,
  type Time,
  type Timeline,
} from '../fleet/model.ts';
import { type Hosts, hostLanes, magnitude } from './clock-marks.ts';
import { allClear, electionFindings } from './overlap-findings.ts';

/** The size from which the ClockStep alert warns. */
const NOTABLE_JUMP: Duration = 0.1;
const MAX_UNSEEN = 200;

function ttlFindings({ name, lanes }: Group, from: Time): Finding[] {
  const faults = lanes.flatMap((lane) => {
    const broken = lane.marks.filter(
      (mark) => mark.at >= from && !isClockJump(mark) && (mark.type !== 'prediction' || mark.size !== undefined),
    );
    const observed = broken.filter(({ type }) => type === 'violation');
    const worst = largest(observed.length > 0 ? observed : broken, magnitude);
    return worst ? [{ lane, worst, times: observed.length }] : [];
  });
  if (faults.length === 0) return [];
  const times = faults.map(({ worst }) => worst.at);
  const details = faults.map(({ lane, worst, times }) => {
    const often = times > 1 ? `, the worst of ${count(times, 'violation')}` : '';
    return `${named(lane)} ${worst.text}, at ${moment(worst.at)}${often}.`;
  });
  const proven = faults.some(({ worst }) => worst.type === 'violation' || worst.type === 'prediction');
  return [
    {
      level: proven ? 'critical' : 'warning',
      headline: `In ${name}, ${some(faults.map(({ lane }) => lane.name))} broke the expiry contract.`,
      details: details.slice(0, 10),
      focus: { from: Math.min(...times), to: Math.max(...times) },
    },
  ];
}

function clockFindings({ groups, from }: Timeline, hosts: Hosts): Finding[] {
  const jumps = groups.flatMap(({ lanes }) =>
    lanes.flatMap((lane) => {
      // A member on a host that was watched would only repeat what that host saw.
      if (hosts.has(lane.host) && hosts.get(lane.host) !== lane) return [];
      const notable = lane.marks.filter(
        (mark) => isClockJump(mark) && mark.at >= from && magnitude(mark) >= NOTABLE_JUMP,
      );
      return notable.map((mark) => ({ name: lane.name, mark }));
    }),
  );
  const [first, ...others] = jumps.sort((a, b) => magnitude(b.mark) - magnitude(a.mark) || b.mark.at - a.mark.at);
  if (!first) return [];
  const sentence = ({ name, mark }: typeof first) => `${subject(name, mark)}, at ${moment(mark.at)}.`;
  const details = others.slice(0, 3).map(sentence);
  if (others.length > 3) details.push(`There were ${count(others.length - 3, 'smaller jump')}.`);
  return [{ level: 'warning', headline: sentence(first), details, focus: { from: first.mark.at, to: first.mark.at } }];
}

/** What could not be seen, the longest first. */
export function unseenIn({ groups, gaps }: Timeline): string[] {
  const byCause = new Map<string, { lanes: Set<string>; spots: Map<number, Span> }>();
  for (const { kind, name, lanes } of groups) {
    for (const lane of lanes) {
      for (const spot of lane.blind) {
        const cause = byCause.getOrInsertComputed(spot.why, () => ({ lanes: new Set<string>(), spots: new Map() }));
        cause.lanes.add(
          kind === 'clock' ? `the clock of ${lane.name}` : kind === 'probe' ? lane.name : `${name}/${lane.name}`,
        );
        cause.spots.set(spot.from, spot);
      }
    }
  }
  const sentences = [...byCause].map(([why, { lanes, spots }]) => {
    const { from, to } = largest([...spots.values()], (spot) => spot.to - spot.from) as Span;
    const often = spots.size > 1 ? `${count(spots.size, 'time')}, the longest ` : '';
    return {
      length: to - from,
      text: `${some([...lanes])}, ${often}for ${formatDuration(to - from)} from ${moment(from)}: ${why}.`,
    };
  });
  const shown = sentences
    .sort((a, b) => b.length - a.length)
    .slice(0, MAX_UNSEEN)
    .map(({ text }) => text);
  const rest = sentences.length - shown.length;
  return [...gaps, ...shown, ...(rest > 0 ? [`${count(rest, 'shorter blind spot')} besides.`] : [])];
}

/** The gravest first. */
export function findingsIn(timeline: Timeline): Finding[] {
  const hosts = hostLanes(timeline);
  const of = (kind: Group['kind']) => timeline.groups.filter((group) => group.kind === kind);
  const overlaps = of('election').flatMap((group) => electionFindings(group, hosts));
  const findings = [
    ...overlaps.sort((a, b) => (b.focus?.to ?? 0) - (a.focus?.to ?? 0)),
    ...of('ttl').flatMap((group) => ttlFindings(group, timeline.from)),
    ...(overlaps.length === 0 ? [allClear(timeline)] : []),
    ...clockFindings(timeline, hosts),
  ];
  const levels: Finding['level'][] = ['critical', 'warning', 'ok'];
  return findings.sort((a, b) => levels.indexOf(a.level) - levels.indexOf(b.level));
}

export const reportOn = (timeline: Timeline): Report => ({
  format: 1,
  findings: findingsIn(timeline),
  unseen: unseenIn(timeline),
  timeline,
});
