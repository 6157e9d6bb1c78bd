import type { System } from '../system.ts';
import { memcachedTtl } from './ttl.ts';

export const memcached: System = { ttl: memcachedTtl };
