import type { System } from '../system.js';
import { metricElection } from './election.js';

export const metric: System = { election: metricElection };
