import { type Bracket, middle, radius, shift, subtract, widen } from '../core/bracket.ts';
import type { Duration } from '../core/time.ts';
import { thresholds } from '../findings/thresholds.ts';
import { absentSpans, lengthOf } from './coverage.ts';
import type { Evidence, GroupEvidence } from './evidence.ts';
import { type Cause, isClockJump, isSameJump, type Overlap, type Party, type Span, weightOf } from './model.ts';
import type { MarksOf } from './placed-marks.ts';
import type { Account } from './proof.ts';

/** Causes are looked for since the earlier leader began, but at least this far back, and at most a day. */
export const LOOKBACK: Duration = 600;
export const LONGEST_LOOKBACK: Duration = 86_400;
/** An event is dated when it is noticed, and a tenure when it is first seen. */
const DATING_SLACK: Duration = 2;
/** A smaller jump explains no overlap. */
const SMALLEST_CAUSE: Duration = 0.001;
const JUMPS_NAMED = 3;

function jumpsOf(member: string, marks: ReturnType<MarksOf>[], span: Span, overlap: Span): Cause[] {
  const jumps = marks
    // A freeze or a slew is noticed long after it began.
    .flatMap((ofLane) => ofLane.filter(({ at, since }) => at >= span.from && since <= span.to))
    .filter((mark) => isClockJump(mark) && Math.abs(mark.size ?? 0) >= SMALLEST_CAUSE);
  return jumps
    .filter(
      (jump, index) =>
        jumps.findIndex(
          (other) =>
            isSameJump(other, jump) && (other.base !== jump.base || other.type !== jump.type || other.at === jump.at),
        ) === index,
    )
    .map(({ type, size = 0, text, at, since }) => ({
      member,
      type,
      size,
      text,
      before: overlap.from - (at > span.to ? since : at),
    }));
}

/** A member's wall clock minus the timeline's axis, when the overlap began. */
function wallOf(evidence: Evidence, { runs, meeting, overlap }: Account, side: 0 | 1): Bracket | undefined {
  const { base, tenure } = meeting[side];
  const at = tenure.start.hi + overlap.from - base.time(tenure.start.hi);
  const error = runs[0].base === runs[1].base ? 0 : (base.error(at) ?? 0);
  const wall = evidence.runsOn(runs[side].lane, base) ? base.wallAt(at) : undefined;
  const own = wall === undefined ? undefined : { lo: wall - at, hi: wall - at };
  // The member's own reading is the clock that it goes by, but it was taken at its last yes, and may be coarse.
  const read =
    tenure.clock && (!own || Math.abs(middle(tenure.clock) - own.lo) > radius(tenure.clock) + 0.01)
      ? tenure.clock
      : own;
  return read && widen(shift(read, at - base.time(at)), error);
}

/** How far the later leader's clock was ahead of the earlier one's, if that is known to be large. */
function skewOf(evidence: Evidence, account: Account): Cause[] {
  const [earlier, later] = [wallOf(evidence, account, 0), wallOf(evidence, account, 1)];
  if (!earlier || !later || account.overlap.basis === 'wall') return [];
  const skew = subtract(later, earlier);
  const isLarge = Math.abs(middle(skew)) - radius(skew) > thresholds.clockOffset;
  return isLarge ? [{ member: account.runs[1].lane.name, type: 'skew', size: middle(skew) }] : [];
}

/** What happened to either member's clock, and for how long it was watched. `overlap` has its parties. */
export function causesOf(
  evidence: Evidence,
  group: GroupEvidence,
  marksOf: MarksOf,
  overlap: Overlap,
  account?: Account,
): Partial<Overlap> {
  const known: Party[] = overlap.parties ?? overlap.members.map((member) => ({ member, ledFor: 0, ledLonger: true }));
  const lookback = Math.min(Math.max(LOOKBACK, ...known.map(({ ledFor }) => ledFor + DATING_SLACK)), LONGEST_LOOKBACK);
  const span = { from: overlap.from - lookback, to: overlap.to + DATING_SLACK };
  const before = { from: span.from, to: overlap.from };
  const jumps: Cause[] = [];
  const parties = known.map((party, side): Party => {
    const lane = evidence.lane(group, party.member);
    const host = evidence.hostOf(lane);
    jumps.push(...jumpsOf(lane.name, [marksOf(host), marksOf(lane)], span, overlap));
    const watcher = host ?? (account?.meeting[side]?.tenure.clock && lane);
    if (!watcher) return { ...party, host: lane.host };
    const heard = [...watcher.readers].some(({ reach }) => reach.some(({ base, at }) => base.time(at) >= overlap.from));
    const clockWatched = lookback - lengthOf(absentSpans(watcher, before));
    return { ...party, host: lane.host, clockWatched, clockPending: !heard || undefined };
  }) as [Party, Party];
  const greatest = jumps.sort((a, b) => Math.abs(b.size) - Math.abs(a.size)).slice(0, JUMPS_NAMED);
  // A step leaves a skew of its own size, which is no second cause.
  const skews = (account ? skewOf(evidence, account) : []).filter(
    ({ size }) => !greatest.some((jump) => Math.abs(Math.abs(jump.size) - Math.abs(size)) < Math.abs(size) / 4),
  );
  const silences = parties.flatMap(({ member, silentFor }): Cause[] =>
    silentFor === undefined ? [] : [{ member, type: 'silence', size: silentFor }],
  );
  const causes = [
    ...greatest,
    ...skews,
    ...silences.filter(
      ({ member, size }) =>
        !greatest.some((jump) => jump.member === member && jump.type === 'freeze' && jump.size > size / 2),
    ),
  ].sort((a, b) => weightOf(b) - weightOf(a));
  return { parties, causes, searched: lookback };
}
