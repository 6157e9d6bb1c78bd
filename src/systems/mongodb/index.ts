import type { System } from '../system.js';
import { mongodbElection } from './election.js';

export const mongodb: System = { election: mongodbElection };
