import type { System } from '../system.js';
import { httpElection } from './election.js';
import { httpTtl } from './ttl.js';

export const http: System = { election: httpElection, ttl: httpTtl };
