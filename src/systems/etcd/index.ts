import type { System } from '../system.js';

export const etcd: System = {};
