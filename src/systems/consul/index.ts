import type { System } from '../system.js';

export const consul: System = {};
