import { intersect, majority, middle, radius } from '../../core/bracket.ts';
import type { Measurement } from '../model.ts';
import { bracketOf } from './motion.ts';

export const VERDICT_STATES = ['selected', 'falseticker', 'no_majority', 'other_timescale'] as const;
export type VerdictState = (typeof VERDICT_STATES)[number];

export interface Candidate extends Measurement {
  /** Whether it spreads a leap second over hours, during which it is up to a second away from the others. */
  smears: boolean;
}

export interface Selection {
  measurement?: Measurement;
  /** In the order of the candidates. */
  states: VerdictState[];
}

/** Smearing and other sources are never combined. The larger group decides, or in a tie the one that the host follows. */
export function selectSources(candidates: readonly Candidate[], hostSmears = false): Selection {
  const smearingLead = candidates.reduce((lead, { smears }) => lead + (smears ? 1 : -1), 0);
  const smearing = smearingLead === 0 ? hostSmears : smearingLead > 0;
  const agreed = majority(candidates.filter(({ smears }) => smears === smearing).map(bracketOf));
  return {
    measurement: agreed && { offset: middle(agreed), error: radius(agreed) },
    states: candidates.map((candidate) => {
      if (candidate.smears !== smearing) return 'other_timescale';
      if (!agreed) return 'no_majority';
      return intersect(agreed, bracketOf(candidate)) ? 'selected' : 'falseticker';
    }),
  };
}
