import type { System } from '../system.js';
import { etcdElection } from './election.js';
import { etcdTtl } from './ttl.js';

export const etcd: System = { election: etcdElection, ttl: etcdTtl };
