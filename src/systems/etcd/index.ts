import type { System } from '../system.ts';
import { etcdElection } from './election.ts';
import { etcdStore } from './store.ts';
import { etcdTtl } from './ttl.ts';

export const etcd: System = { election: etcdElection, store: etcdStore, ttl: etcdTtl };
