import type { System } from '../system.js';

export const patroni: System = {};
