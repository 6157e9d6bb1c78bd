import type { System } from '../system.js';
import { mongodbElection } from './election.js';
import { mongodbTtl } from './ttl.js';

export const mongodb: System = { election: mongodbElection, ttl: mongodbTtl };
