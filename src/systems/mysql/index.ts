import type { System } from '../system.js';

export const mysql: System = {};
