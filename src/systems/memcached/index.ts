import type { System } from '../system.js';
import { memcachedTtl } from './ttl.js';

export const memcached: System = { ttl: memcachedTtl };
