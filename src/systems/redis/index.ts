import type { System } from '../system.ts';
import { redisElection } from './election.ts';
import { redisTtl } from './ttl.ts';

export const redis: System = { election: redisElection, ttl: redisTtl };
