import type { System } from '../system.ts';
import { patroniElection } from './election.ts';
import { patroniStore } from './store.ts';

export const patroni: System = { election: patroniElection, store: patroniStore };
