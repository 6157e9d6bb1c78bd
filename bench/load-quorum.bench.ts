import { setTimeout as sleep } from 'node:timers/promises';
import { certificateAuthority, openssl } from '../test/rig/certificates.ts';
import { consul, startConsulCluster } from '../test/rig/consul.ts';
import { etcd, secureEtcd, startEtcd } from '../test/rig/etcd.ts';
import { example } from '../test/rig/example.ts';
import { mongodb, prepareCanaries, startReplicaSet } from '../test/rig/mongodb.ts';
import { scratchFile, stopAll } from '../test/rig/processes.ts';
import { startVaultCluster, vault } from '../test/rig/vault.ts';
import { startZooKeeper, zookeeper } from '../test/rig/zookeeper.ts';
import { LOAD_SECONDS, measureLoad } from './load.ts';

export const needs = [etcd, ...zookeeper, consul, vault, mongodb, openssl];
export const long = true;

const SECRET = crypto.randomUUID();

/** Each starts a leader, which is the member that a probe costs most, and names the examples to run against it. */
const systems = [
  async (tls) => {
    const server = await startEtcd({ tls });
    await secureEtcd(server, SECRET, '/skewwatch/canary/');
    return [server, 'etcd', 'etcd-ttl'];
  },
  async (tls) => [(await startZooKeeper(1, { tls }))[0], 'zookeeper'],
  async () => [(await startZooKeeper(1))[0], 'zookeeper'],
  async (tls) => [(await startConsulCluster(1, tls, { token: SECRET })).servers[0], 'consul'],
  async (tls) => [(await startVaultCluster(1, tls))[0], 'vault'],
  async (tls) => {
    const [server] = await startReplicaSet(1, { tls });
    await prepareCanaries(server, SECRET);
    return [server, 'mongodb', 'mongodb-ttl'];
  },
];

export async function run() {
  const rows = [];
  for (const start of systems) {
    const ca = certificateAuthority();
    const tls = { ca_file: ca.ca_file, ...ca.issue() };
    const secret = scratchFile('secret', SECRET);
    const [server, ...examples] = await start(tls);
    // A JVM's start would count as its idle load.
    await sleep(LOAD_SECONDS * 1000);
    const plain = server.url.startsWith('tcp:');
    for (const name of examples) {
      const entry = example(name, [server], { ...tls, password_file: secret, bearer_token_file: secret });
      const ttl = name.endsWith('-ttl');
      const config = { [ttl ? 'ttl' : 'elections']: [plain ? { ...entry, tls: undefined } : entry] };
      // Canaries are polled most near their deadline, so the run must outlast them.
      const seconds = LOAD_SECONDS * (ttl ? 6 : 1);
      rows.push(await measureLoad(plain ? `${name}, no TLS` : name, server.pid, config, { seconds }));
    }
    await stopAll();
  }
  return rows;
}
