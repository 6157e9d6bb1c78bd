import type { System } from '../system.js';

export const vault: System = {};
