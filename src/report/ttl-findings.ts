import { largest } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import type { Finding } from '../findings/model.ts';
import { count, moment, named, some } from '../findings/words.ts';
import { lengthOf } from '../fleet/coverage.ts';
import { type Group, isClockJump, type Lane, type Mark, type Time, type Timeline } from '../fleet/model.ts';
import { magnitude } from './clock-marks.ts';

/** A member is read every few seconds, so one lost probe hides nothing. */
const NEGLIGIBLE: Duration = 15;

interface Fault {
  lane: Lane;
  /** The one that shows most of the fault comes first. */
  marks: [Mark, ...Mark[]];
}

function faultOf(lane: Lane, from: Time): Fault[] {
  // A prediction holds until the next, so the last one before the window counts too.
  const standing = lane.marks.findLast(({ type, at }) => type === 'prediction' && at < from);
  const marks = lane.marks.filter((mark) => (mark.at >= from || mark === standing) && !isClockJump(mark));
  const worst = (type: Mark['type']) =>
    largest(
      marks.filter((mark) => mark.type === type && mark.size !== undefined),
      magnitude,
    ) ?? [];
  const [first, ...rest] = [worst('violation'), worst('prediction')].flat().sort((a, b) => magnitude(b) - magnitude(a));
  const leading = first ?? marks.find(({ type }) => type !== 'prediction');
  return leading ? [{ lane, marks: [leading, ...rest] }] : [];
}

function inWords({ lane, marks }: Fault, from: Time): string {
  const violations = lane.marks.filter(({ type, at }) => type === 'violation' && at >= from).length;
  const sentences = marks.map(({ type, text, at }, index) => {
    const when = at < from ? `since ${moment(at)} or earlier` : `at ${moment(at)}`;
    const often = type === 'violation' && violations > 1 ? `, the worst of ${count(violations, 'violation')}` : '';
    return `${index === 0 ? named(lane) : 'It'} ${text}, ${when}${often}.`;
  });
  return sentences.join(' ');
}

/** It is an all-clear only if every member was in view throughout. */
function noViolation({ name, lanes }: Group, { from, to, gaps }: Timeline): Omit<Finding, 'subject'> {
  const watched = to - from - lengthOf(lanes.flatMap(({ blind }) => blind).sort((a, b) => a.from - b.from));
  const unseenFor = ({ blind }: Lane) => lengthOf(blind.filter(({ edge }) => !edge));
  const unseen = lanes.filter((lane) => unseenFor(lane) > Math.min(NEGLIGIBLE, (to - from) / 2));
  const doubts = unseen
    .slice(0, 10)
    .map((lane) => `${named(lane)} could not be seen for ${formatDuration(unseenFor(lane))}.`);
  if (gaps.length > 0) doubts.push('Some sources could not be read in full, so a violation may have been missed.');
  if (doubts.length === 0 && watched <= 0) doubts.push('At no time were all members in view.');
  const code = 'no_violation';
  if (doubts.length > 0)
    return {
      level: 'warning',
      code,
      headline: `No expiry violation was proven in ${name}, but not all could be seen.`,
      details: doubts,
    };
  const covered = `${count(lanes.length, 'member')} ${lanes.length === 1 ? 'was' : 'were all'} in view for ${formatDuration(watched)}.`;
  return { level: 'ok', code, headline: `No expiry violation was seen in ${name}.`, details: [covered] };
}

export function ttlFinding(group: Group, timeline: Timeline): Finding {
  const { name, lanes } = group;
  const { from } = timeline;
  const subject = `ttl ${name}`;
  const faults = lanes.flatMap((lane) => faultOf(lane, from));
  if (faults.length === 0) return { subject, ...noViolation(group, timeline) };
  const times = faults.map(({ marks: [{ at }] }) => Math.max(at, from));
  const proven = faults.some(({ marks: [{ type }] }) => type === 'violation' || type === 'prediction');
  return {
    level: proven ? 'critical' : 'warning',
    code: 'expiry_contract',
    subject,
    headline: `In ${name}, ${some(faults.map(({ lane }) => lane.name))} broke the expiry contract.`,
    details: faults
      .sort((a, b) => magnitude(b.marks[0]) - magnitude(a.marks[0]))
      .slice(0, 10)
      .map((fault) => inWords(fault, from)),
    focus: { from: Math.min(...times), to: Math.max(...times) },
  };
}
