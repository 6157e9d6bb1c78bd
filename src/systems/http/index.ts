import type { System } from '../system.js';
import { httpElection } from './election.js';

export const http: System = { election: httpElection };
