import type { System } from '../system.ts';
import { zookeeperElection } from './election.ts';

export const zookeeper: System = { election: zookeeperElection };
