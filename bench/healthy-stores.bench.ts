import { setTimeout as sleep } from 'node:timers/promises';
import { startDaemon } from '../test/rig/daemon.ts';
import { etcd, healthyEtcdStore } from '../test/rig/etcd.ts';
import { libfaketime } from '../test/rig/faketime.ts';
import { healthyMemcachedStore, memcached } from '../test/rig/memcached.ts';
import { healthyMongodbStore, mongodb7 } from '../test/rig/mongodb.ts';
import { mariadb, mysql } from '../test/rig/mysql.ts';
import { postgres } from '../test/rig/postgres.ts';
import { prometheus, startPrometheus } from '../test/rig/prometheus.ts';
import { healthyRedisStore, redis, valkey } from '../test/rig/redis.ts';
import { healthyMariadbStore, healthyMysqlStore, healthyPostgresStore } from '../test/rig/sql.ts';
import { healthyHttpStore } from '../test/rig/tokens.ts';

export const long = true;
export const needs = [prometheus, libfaketime, redis, valkey, memcached, postgres, mariadb, mysql, etcd, mongodb7];

const STORES = {
  redis: healthyRedisStore,
  valkey: (name) => healthyRedisStore(name, valkey),
  memcached: healthyMemcachedStore,
  postgres: healthyPostgresStore,
  mariadb: healthyMariadbStore,
  mysql: healthyMysqlStore,
  etcd: healthyEtcdStore,
  mongodb: healthyMongodbStore,
  http: healthyHttpStore,
};
const SECONDS = Number(process.env.HEALTHY_SECONDS ?? 600);

/** A healthy copy of each store under its default contract, for ten minutes. It fails if any alert fires. */
export async function run() {
  const ttl = [];
  for (const [name, start] of Object.entries(STORES)) ttl.push(await start(name));
  const server = await startPrometheus({ targets: [await startDaemon({ ttl })], interval: '5s' });
  await sleep(SECONDS * 1000);
  await server.settle(1);

  const rows = [];
  for (const { name, members } of ttl) {
    const of = (metric) => `skewwatch_ttl_${metric}{store="${name}"}`;
    const value = async (expression) => (await server.query(expression))[0]?.value;
    const ms = async (expression) => Math.round((await value(expression)) * 1000);
    const alerts = await server.query(
      `count by (alertname) (count_over_time(ALERTS{alertstate="firing",store="${name}"}[1d]))`,
    );
    rows.push({
      store: name,
      members: members.length,
      'canaries, fewest on a member': await value(`min(${of('canaries_total')})`),
      inconclusive: (await server.query(`sum by (reason) (${of('inconclusive_total')}) > 0`))
        .map(({ labels, value }) => `${value} ${labels.reason}`)
        .join(', '),
      'earliest, ms': await ms(`min(min_over_time(${of('observed_skew_seconds')}[1d]))`),
      'latest, ms': await ms(`max(max_over_time(${of('observed_skew_seconds')}[1d]))`),
      violations: await value(`sum(${of('violations_total')})`),
      alerts: alerts.map(({ labels }) => labels.alertname).join(', '),
    });
  }
  if (rows.some(({ alerts }) => alerts)) process.exitCode = 1;
  return rows;
}
