import type { System } from '../system.ts';
import { redisElection } from './election.ts';
import { redisStore } from './store.ts';
import { redisTtl } from './ttl.ts';

export const redis: System = { election: redisElection, store: redisStore, ttl: redisTtl };
