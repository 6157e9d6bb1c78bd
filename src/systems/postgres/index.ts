import type { System } from '../system.js';

export const postgres: System = {};
