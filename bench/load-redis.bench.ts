import { membersOf, redis, startRedis } from '../test/rig/redis.ts';
import { measureLoad } from './load.ts';

export const needs = [redis];

export async function run() {
  const server = await startRedis();
  const watched = { name: 'load', kind: 'redis', members: membersOf({ server }) };
  return [
    await measureLoad('redis election', server.pid, { elections: [watched] }),
    await measureLoad('redis TTL, with canaries', server.pid, { ttl: [{ ...watched, canary: {} }] }),
  ];
}
