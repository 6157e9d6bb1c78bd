import type { System } from '../system.js';

export const memcached: System = {};
