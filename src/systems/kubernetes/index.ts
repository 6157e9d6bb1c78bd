import type { System } from '../system.js';

export const kubernetes: System = {};
