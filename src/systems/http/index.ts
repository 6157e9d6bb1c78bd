import type { System } from '../system.ts';
import { httpElection } from './election.ts';
import { httpTtl } from './ttl.ts';

export const http: System = { election: httpElection, ttl: httpTtl };
