import type { System } from '../system.js';

export const redis: System = {};
