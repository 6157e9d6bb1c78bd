import { consul } from './consul/index.js';
import { etcd } from './etcd/index.js';
import { http } from './http/index.js';
import { kubernetes } from './kubernetes/index.js';
import { memcached } from './memcached/index.js';
import { metric } from './metric/index.js';
import { mongodb } from './mongodb/index.js';
import { mysql } from './mysql/index.js';
import { patroni } from './patroni/index.js';
import { postgres } from './postgres/index.js';
import { redis } from './redis/index.js';
import type { System } from './system.js';
import { vault } from './vault/index.js';
import { zookeeper } from './zookeeper/index.js';

/** Every system that config can name as a `kind`. */
const systems: Record<string, System> = {
  consul,
  etcd,
  http,
  kubernetes,
  memcached,
  metric,
  mongodb,
  mysql,
  patroni,
  postgres,
  redis,
  vault,
  zookeeper,
};

/** The systems that offer one thing, by name. */
export function kinds<Offer extends keyof System>(offer: Offer): [string, NonNullable<System[Offer]>][] {
  return Object.entries(systems).flatMap(([name, system]) => (system[offer] ? [[name, system[offer]]] : []));
}

export function kindOf<Offer extends keyof System>(offer: Offer, name: string): NonNullable<System[Offer]> {
  const kind = systems[name]?.[offer];
  if (!kind) throw new Error(`${name} is no ${offer} kind`);
  return kind;
}
