import type { System } from '../system.js';
import { vaultElection } from './election.js';

export const vault: System = { election: vaultElection };
