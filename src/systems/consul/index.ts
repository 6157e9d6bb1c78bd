import type { System } from '../system.js';
import { consulElection } from './election.js';

export const consul: System = { election: consulElection };
