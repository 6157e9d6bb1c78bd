import type { System } from '../system.js';

export const mongodb: System = {};
