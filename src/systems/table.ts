import { consul } from './consul/index.ts';
import { etcd } from './etcd/index.ts';
import { http } from './http/index.ts';
import { kubernetes } from './kubernetes/index.ts';
import { memcached } from './memcached/index.ts';
import { metric } from './metric/index.ts';
import { mongodb } from './mongodb/index.ts';
import { mysql } from './mysql/index.ts';
import { patroni } from './patroni/index.ts';
import { postgres } from './postgres/index.ts';
import { redis } from './redis/index.ts';
import type { System } from './system.ts';
import { vault } from './vault/index.ts';
import { zookeeper } from './zookeeper/index.ts';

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
