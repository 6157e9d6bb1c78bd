import type { System } from '../system.ts';
import { etcdElection } from './election.ts';
import { etcdTtl } from './ttl.ts';

export const etcd: System = { election: etcdElection, ttl: etcdTtl };
