import type { System } from '../system.js';

export const zookeeper: System = {};
