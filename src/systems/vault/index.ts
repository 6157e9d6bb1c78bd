import type { System } from '../system.ts';
import { vaultElection } from './election.ts';

export const vault: System = { election: vaultElection };
