import type { System } from '../system.ts';
import { mongodbElection } from './election.ts';
import { mongodbTtl } from './ttl.ts';

export const mongodb: System = { election: mongodbElection, ttl: mongodbTtl };
