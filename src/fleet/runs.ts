import type { Tenure } from '../election/model.ts';
import { compareTerms } from '../election/trackers/overlap.ts';
import { runOf } from '../election/trackers/tenures.ts';
import type { TimeBase } from './alignment.ts';
import type { GroupEvidence, LaneEvidence, SeenTenure } from './evidence.ts';
import type { Time } from './model.ts';

/** One member's yeses with no "no" between them, as one daemon saw them. Gaps may have cut it into several tenures. */
export interface Run {
  /** The same wherever that daemon's journal is read. */
  key: string;
  lane: LaneEvidence;
  base: TimeBase;
  /** Oldest first. */
  pieces: SeenTenure[];
  first: Tenure;
  last: Tenure;
}

export function runsIn({ lanes }: GroupEvidence): Run[] {
  const runs: Run[] = [];
  for (const lane of lanes.values()) {
    const newest = new Map<TimeBase, Run>();
    for (const seen of lane.tenures.toSorted((a, b) => a.tenure.start.hi - b.tenure.start.hi)) {
      const { base, tenure } = seen;
      let run = newest.get(base);
      if (!run || runOf(run.last) !== runOf(tenure)) {
        // Two daemons in one boot may watch one member, and their pieces then alternate.
        run = run?.last.open || (run && run.last.end.hi > tenure.start.hi) ? sameRun(runs, seen) : undefined;
        if (!run) {
          run = {
            key: `${lane.name} ${base.epoch} ${runOf(tenure)}`,
            lane,
            base,
            pieces: [],
            first: tenure,
            last: tenure,
          };
          runs.push(run);
        }
        newest.set(base, run);
      }
      run.pieces.push(seen);
      run.last = tenure;
    }
  }
  return runs;
}

const RUNS_SEARCHED = 8;

const sameRun = (runs: readonly Run[], { base, tenure }: SeenTenure) =>
  runs
    .slice(-RUNS_SEARCHED)
    .find((run) => run.base === base && run.last.member === tenure.member && runOf(run.last) === runOf(tenure));

/** It began with a "no" before it, and its first piece is still on record. */
export const wasSeenToBegin = ({ first }: Run): boolean =>
  !first.unseenStart && (first.run ?? first.serial) === first.serial;

/** It ended with a "no", and not because it went out of view. */
export const gaveWay = ({ last }: Run): boolean => !last.open && !last.unseenEnd;

/** The latest time that a new leader had a lower term than the one before it. */
export function termRegressionIn(runs: readonly Run[]): Time | undefined {
  const starts = runs
    .flatMap(({ pieces }) => pieces.filter(({ tenure }, index) => tenure.term !== pieces[index - 1]?.tenure.term))
    .map(({ base, tenure }) => ({ tenure, lo: base.time(tenure.start.lo), hi: base.time(tenure.start.hi) }))
    .sort((a, b) => a.hi - b.hi);
  // Only the tenure before it counts: after a reset of the terms, each new one is lower than some old one.
  return starts.findLast(({ tenure, lo }, index) => {
    const before = starts[index - 1];
    const isLater = before && before.tenure.member !== tenure.member && before.hi < lo && !tenure.unseenStart;
    return isLater && compareTerms(tenure, before.tenure) < 0;
  })?.hi;
}
