import type { System } from '../system.js';
import { zookeeperElection } from './election.js';

export const zookeeper: System = { election: zookeeperElection };
