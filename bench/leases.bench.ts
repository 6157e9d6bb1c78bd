import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { setInterval as every, setTimeout as sleep } from 'node:timers/promises';
import { parseExposition, startDaemon } from '../test/rig/daemon.ts';
import { controlPlane, startKubernetes } from '../test/rig/kubernetes.ts';
import { listen, onStop } from '../test/rig/processes.ts';
import { LOAD_SECONDS } from './load.ts';
import { cpuSeconds, mebibytes } from './measure.ts';

export const needs = controlPlane;

const LEASES = 1000;
const OPERATORS = 30;
/** client-go's default. */
const RENEWED_EVERY_MS = 2000;
const BATCH = 5;
const SCRAPED_EVERY_MS = 15_000;

/**
 * Renews the Leases evenly, by writing to etcd. The API server then sends the same events as for its own writes, and
 * a small machine has the CPU for 500 a second. Returns the count of renewals so far.
 */
async function keepRenewing(cluster) {
  await cluster.addLease('default', 'model', 'model', { seconds: 15 });
  const model = await cluster.call('GET', '/apis/coordination.k8s.io/v1/namespaces/default/leases/model');
  const uids = Array.from({ length: LEASES }, () => randomUUID());
  const put = (index) => {
    const name = `op${index}`;
    const metadata = { ...model.metadata, name, uid: uids[index], resourceVersion: undefined };
    const renewTime = new Date().toISOString().replace('Z', '000Z');
    const spec = { ...model.spec, holderIdentity: `${name}-a_${uids[index]}`, renewTime };
    const value = JSON.stringify({ ...model, metadata, spec });
    return { requestPut: { key: btoa(`/registry/leases/default/${name}`), value: btoa(value) } };
  };
  let renewals = 0;
  let stopped = false;
  const began = performance.now();
  const renewing = (async () => {
    for (; !stopped; renewals += BATCH) {
      const wait = began + (renewals / LEASES) * RENEWED_EVERY_MS - performance.now();
      if (wait > 0) await sleep(wait);
      const success = Array.from({ length: BATCH }, (_, offset) => put((renewals + offset) % LEASES));
      await (await fetch(`${cluster.etcdUrl}/v3/kv/txn`, { method: 'POST', body: JSON.stringify({ success }) })).text();
    }
  })();
  onStop(() => {
    stopped = true;
    return renewing;
  });
  return () => renewals;
}

async function addOperators(cluster) {
  for (let index = 0; index < OPERATORS; index++) {
    for (const replica of ['a', 'b']) {
      const gauge = `leader_election_master_status{name="op${index}"} ${Number(replica === 'a')}\n`;
      const ports = [{ name: 'metrics', containerPort: await listen(createServer((_, reply) => reply.end(gauge))) }];
      const owner = { kind: 'StatefulSet', name: `op${index}` };
      await cluster.addPod('default', `op${index}-${replica}`, { owner, ip: '127.0.0.1', ports });
    }
  }
}

/** Everybody's reads of Leases and pods, so the API server's own are counted too. */
async function reads(cluster) {
  const counted = parseExposition(await cluster.call('GET', '/metrics')).all('apiserver_request_total');
  return counted
    .filter(({ labels }) => /^(leases|pods)$/.test(labels.resource) && /^(GET|LIST|WATCH)$/.test(labels.verb))
    .reduce((sum, { value }) => sum + value, 0);
}

export async function run() {
  const cluster = await startKubernetes();
  const { token } = await cluster.createClusterWatcher();
  const renewals = await keepRenewing(cluster);
  const api = { url: cluster.url, bearer_token: token, tls: { ca_file: cluster.ca.ca_file } };
  const daemon = await startDaemon({ elections: [{ name: 'k8s', kind: 'kubernetes', leases: 'all', api }] });
  const count = async (metric) => (await daemon.metrics()).all(metric).length;

  async function measure(members) {
    await daemon.until(async () => (await count('skewwatch_store_lease_remaining_seconds')) >= LEASES);
    await daemon.until(async () => (await count('skewwatch_is_leader')) === members);
    await sleep(SCRAPED_EVERY_MS);
    const readsBefore = await reads(cluster);
    const before = { cpu: cpuSeconds(daemon.pid), renewals: renewals(), at: performance.now() };
    const elapsed = () => (performance.now() - before.at) / 1000;
    for await (const _ of every(SCRAPED_EVERY_MS)) {
      await (await fetch(`${daemon.url}/metrics`)).text();
      if (elapsed() >= LOAD_SECONDS) break;
    }
    const perSecond = (amount) => Number((amount / elapsed()).toPrecision(3));
    return {
      Leases: LEASES,
      members,
      'renewals a second': perSecond(renewals() - before.renewals),
      'share of a core': perSecond(cpuSeconds(daemon.pid) - before.cpu),
      'API reads a second': perSecond((await reads(cluster)) - readsBefore),
      MiB: mebibytes(daemon.pid),
    };
  }
  const alone = await measure(0);
  await addOperators(cluster);
  return [alone, await measure(2 * OPERATORS)];
}
