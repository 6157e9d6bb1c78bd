import type { System } from '../system.js';
import { etcdElection } from './election.js';

export const etcd: System = { election: etcdElection };
