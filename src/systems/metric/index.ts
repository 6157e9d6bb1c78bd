import type { System } from '../system.ts';
import { metricElection } from './election.ts';

export const metric: System = { election: metricElection };
