import type { System } from '../system.js';
import { patroniElection } from './election.js';
import { patroniStore } from './store.js';

export const patroni: System = { election: patroniElection, store: patroniStore };
