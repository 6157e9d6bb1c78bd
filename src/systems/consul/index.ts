import type { System } from '../system.ts';
import { consulElection } from './election.ts';

export const consul: System = { election: consulElection };
