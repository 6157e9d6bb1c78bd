import { startEtcd } from '../test/rig/etcd.ts';
import { patroniNeeds, startPatroni } from '../test/rig/patroni.ts';
import { stopAll } from '../test/rig/processes.ts';
import { FLAVOURS, sqlElection, sqlTtlStore, startLeaseTable, startSqlCluster } from '../test/rig/sql.ts';
import { measureLoad } from './load.ts';

export const needs = [...FLAVOURS.flatMap((sql) => sql.needs), ...patroniNeeds];

/** Each use has a server of its own, so that they can be timed at once. All connect over TLS. */
const USES = {
  election: (sql, cluster) => ({ elections: [sqlElection(sql, cluster, cluster.servers)] }),
  'lease table': async (sql, cluster) => ({
    elections: [{ name: 'billing', kind: 'http', store: await startLeaseTable(sql, cluster) }],
  }),
  'expiry with canaries': async (sql, cluster) => {
    await sql.grant(cluster.primary, 'Canaries');
    return { ttl: [sqlTtlStore(sql, cluster, cluster.servers)] };
  },
};

async function measureServer(sql) {
  const ready = [];
  for (const [use, configure] of Object.entries(USES)) {
    const cluster = await startSqlCluster(sql);
    ready.push([`${sql.name}, ${use}`, cluster.primary.process.pid, await configure(sql, cluster)]);
  }
  return Promise.all(ready.map((each) => measureLoad(...each))).finally(stopAll);
}

async function measurePatroni() {
  const { name, url, pid, postmaster } = await startPatroni({ name: 'db-1', dcs: await startEtcd() });
  const config = { elections: [{ name: 'orders', kind: 'patroni', members: [{ name, url }] }] };
  return [await measureLoad('Patroni', pid, config), await measureLoad("Patroni's PostgreSQL", postmaster(), config)];
}

export async function run() {
  const rows = [];
  for (const sql of FLAVOURS) rows.push(...(await measureServer(sql)));
  return [...rows, ...(await measurePatroni())];
}
