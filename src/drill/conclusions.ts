import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import type { Finding } from '../findings/model.ts';
import { atLeast, atMost, lengthInWords, some } from '../findings/words.ts';
import { isSplitBrain, type RecordedOverlap } from '../fleet/model.ts';
import { FAULT_NAMES, faultInWords } from './fault.ts';
import { type Fault, type FaultKind, isStep, type Results, SWEEP_ORDER, splits, type Trial } from './model.ts';

const FENCE = 'have the store or the resource refuse writes that carry an old fencing token';

const REMEDIES: Record<FaultKind, string> = {
  cut: 'Give up the lead at a deadline, counted on a monotonic clock from when the last good renewal was sent. Do not wait to hear from the store.',
  pause: `Compare a monotonic clock with the lease's deadline before each action, since a timer or a flag is late after a pause. A pause can still fall between the check and the action, so also ${FENCE}.`,
  backward_step:
    "Count the lease's deadline on a monotonic clock, from when the renewal was sent, and not on the wall clock.",
  forward_step:
    "Let the store's own clock expire the lease, or wait out a whole lease on a monotonic clock. Do not compare another member's timestamp with this one's wall clock.",
};

const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
const plural = (kind: FaultKind) => `${capital(FAULT_NAMES[kind])}s`;
const bySize = (a: Fault, b: Fault) => a.size - b.size;

const overlapInWords = (overlap: RecordedOverlap) =>
  `${overlap.members.join(' and ')} both led ${lengthInWords({ ...overlap, from: overlap.since, to: overlap.until, live: undefined })}`;

function outcomeInWords({ overlaps, doubt, takeover, leader }: Trial): string {
  const split = overlaps.find(isSplitBrain);
  if (split) return overlapInWords(split);
  if (doubt) return `cannot tell: ${doubt}`;
  if (overlaps[0]) return `${overlapInWords(overlaps[0])}, but the system refuses the stale one's writes`;
  const successor =
    takeover === undefined ? 'nobody took over' : `${leader} was replaced after ${formatDuration(takeover)}`;
  return `no overlap; ${successor}`;
}

export const trialInWords = (trial: Trial): string => `${faultInWords(trial)}: ${outcomeInWords(trial)}`;

function floorInWords(...trials: Trial[]): string {
  const floor = Math.max(...trials.map((trial) => trial.floor));
  return `Any overlap longer than ${atMost({ lo: floor, hi: floor })} would have been seen.`;
}

type Conclusion = Omit<Finding, 'subject'>;

/** What one trial shows by itself. */
function ofTrial(trial: Trial): Conclusion {
  const { kind, outcome, doubt } = trial;
  const fault = `${faultInWords(trial)}${isStep(kind) ? ', with the leader cut off,' : ''}`;
  if (outcome === 'unknown')
    return {
      level: 'unknown',
      code: kind,
      headline: `Cannot tell whether a ${faultInWords(trial)} does harm: ${doubt}.`,
      details: [],
    };
  const details = [`With a ${trialInWords(trial)}.`];
  if (outcome === 'two_leaders')
    return {
      level: 'critical',
      code: kind,
      headline: `A ${fault} gives two leaders.`,
      details,
      remedy: REMEDIES[kind],
    };
  details.push(floorInWords(trial));
  return { level: 'ok', code: kind, headline: `A ${fault} does not give two leaders.`, details };
}

/** A step comes with a cut, so its remedy fits only if a cut that lasted until a takeover was harmless by itself. */
function weighedAgainstCuts(trial: Trial, trials: readonly Trial[]): Conclusion {
  const conclusion = ofTrial(trial);
  if (!isStep(trial.kind) || !splits(trial)) return conclusion;
  const cuts = trials.filter(({ kind }) => kind === 'cut');
  if (cuts.some(splits)) return { ...conclusion, remedy: 'Mend the cut first, which alone gives two leaders.' };
  if (!cuts.some(({ outcome, takeover }) => outcome === 'one_leader' && takeover !== undefined))
    conclusion.details.push('The cut alone may be to blame. To tell, try a cut that is longer than the lease.');
  return conclusion;
}

const ofNamedFaults = ({ faults = [], trials }: Results): Conclusion[] =>
  faults.map((fault, index) => {
    const trial = trials[index];
    const headline = `A ${faultInWords(fault)} was not tried.`;
    return trial ? weighedAgainstCuts(trial, trials) : { level: 'unknown', code: fault.kind, headline, details: [] };
  });

function ofSweep(kind: FaultKind, results: Results): Conclusion {
  const trials = results.trials.filter((trial) => trial.kind === kind).sort(bySize);
  const [smallest, largest] = [trials.find(splits), trials.at(-1)];
  if (!largest) {
    const why = results.skipped[kind];
    return {
      level: 'unknown',
      code: kind,
      headline: `${plural(kind)} were not tried${why ? `: ${why}` : ''}.`,
      details: [],
    };
  }
  if (!smallest) {
    const doubtful = trials.find(({ outcome }) => outcome === 'unknown');
    if (doubtful) return ofTrial(doubtful);
    const tried = `Tried ${some(trials.map(({ size }) => formatDuration(size)))}.`;
    const details = [`${tried} ${floorInWords(...trials)}`];
    if (results.unfinished.includes(kind)) details.push('The search was cut short before it tried smaller ones.');
    const headline = `${plural(kind)} up to ${formatDuration(largest.size)} do not give two leaders.`;
    return { level: 'ok', code: kind, headline, details };
  }
  const conclusion = weighedAgainstCuts(smallest, results.trials);
  const safe = trials.findLast(({ outcome, size }) => outcome === 'one_leader' && size < smallest.size);
  if (safe) conclusion.details.push(`A ${faultInWords(safe)} gave no overlap. ${floorInWords(safe)}`);
  if (results.unfinished.includes(kind))
    conclusion.details.push('The search was cut short, so a smaller one may do it too.');
  if (!splits(largest)) conclusion.details.push(`With a ${trialInWords(largest)}.`);
  return {
    ...conclusion,
    headline: `A ${faultInWords(smallest)}${splits(largest) ? ' or more' : ''} gives two leaders.`,
  };
}

/**
 * The clock skew that the lease can bear, if a sweep found a step that it cannot. Each overlap bounds it: a step
 * that is smaller by the overlap's whole length leaves none. That holds even for overlaps below the detection floor.
 */
export function leaseMargin({ faults, trials }: Results): Duration | undefined {
  const cutIsHarmful = trials.some((trial) => trial.kind === 'cut' && splits(trial));
  const harmful = faults || cutIsHarmful ? [] : trials.filter((trial) => isStep(trial.kind) && splits(trial));
  const bounds = harmful.flatMap(({ size, overlaps }) =>
    overlaps.filter((overlap) => isSplitBrain(overlap) && !overlap.ongoing).map(({ length }) => size - length.hi),
  );
  return bounds.length > 0 ? Math.max(0, Math.min(...bounds)) : undefined;
}

function ofMargin(results: Results): Conclusion[] {
  const margin = leaseMargin(results);
  if (margin === undefined) return [];
  const milliseconds = Math.floor(Math.round(margin * 1000) / 10) * 10;
  const about = { level: 'warning', code: 'lease_margin', details: [] as string[] } as const;
  if (milliseconds === 0)
    return [{ ...about, headline: 'The lease has no margin for clock skew that could be measured.' }];
  const headline = `The lease bears a clock skew of ${atLeast({ lo: milliseconds / 1000, hi: margin })}.`;
  const remedy = `Until that is mended, set "lease_margin: ${milliseconds}ms" on ${results.election}, so that LeaseMarginLow warns in time.`;
  return [{ ...about, headline, remedy }];
}

function ofStop({ unprovoked, stopped }: Results): Conclusion[] {
  const found: Conclusion[] = [];
  if (unprovoked.length > 0)
    found.push({
      level: 'critical',
      code: 'no_fault',
      headline: 'There were two leaders with no fault applied.',
      details: unprovoked.slice(0, 3).map((overlap) => `${overlapInWords(overlap)}.`),
      remedy: 'Check that the members compete for one lock, and that none claims the lead before it holds that lock.',
    });
  if (stopped)
    found.push({ level: 'unknown', code: 'stopped', headline: `The drill stopped: ${stopped}.`, details: [] });
  return found;
}

/** The results in plain words, in the order of the trials. */
export function conclusionsOf(results: Results): Finding[] {
  const neverBegan = results.stopped && results.trials.length === 0;
  const ofFaults = results.faults ? ofNamedFaults(results) : SWEEP_ORDER.map((kind) => ofSweep(kind, results));
  return [...(neverBegan ? [] : ofFaults), ...ofMargin(results), ...ofStop(results)].map((conclusion) => ({
    ...conclusion,
    subject: `election ${results.election}`,
  }));
}

export const EXIT_CODES = { passed: 0, two_leaders: 1, unknown: 2 } as const;

export function verdictOf(findings: readonly Finding[]): keyof typeof EXIT_CODES {
  if (findings.some(({ level }) => level === 'critical')) return 'two_leaders';
  return findings.every(({ level }) => level === 'ok') ? 'passed' : 'unknown';
}
