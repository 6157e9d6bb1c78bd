import type { System } from '../system.js';
import { redisElection } from './election.js';
import { redisTtl } from './ttl.js';

export const redis: System = { election: redisElection, ttl: redisTtl };
