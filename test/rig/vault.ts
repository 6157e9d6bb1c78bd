import { expectStatus, HttpClient, jsonOf } from '../../src/systems/http/client.ts';
import { conda } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';

export const vault = conda('vault');

/** Calls a path under /v1/sys with the root token. */
export async function vaultApi(node, method, path, body = undefined) {
  const client = new HttpClient({ url: node.url, tls: node.tls, bearer_token: node.rootToken });
  const request = { method, path: `/v1/sys/${path}`, body: JSON.stringify(body) };
  const reply = expectStatus(await client.request(request).finally(() => client.close()), [200, 204]);
  return reply.status === 204 || jsonOf(reply);
}

async function startNode(name, tls, first) {
  const [port, clusterPort] = [await freePort(), await freePort()];
  const url = `https://127.0.0.1:${port}`;
  const retry_join = first ? [{ leader_api_addr: first.url, leader_ca_cert_file: tls.ca_file }] : undefined;
  const listener = { address: `127.0.0.1:${port}`, cluster_address: `127.0.0.1:${clusterPort}` };
  const raft = { path: scratchFolder(), node_id: name, performance_multiplier: 2, retry_join };
  const config = {
    storage: { raft: { ...raft, autopilot_reconcile_interval: '1s', autopilot_update_interval: '500ms' } },
    listener: { tcp: { ...listener, tls_cert_file: tls.cert_file, tls_key_file: tls.key_file } },
    api_addr: url,
    cluster_addr: `https://127.0.0.1:${clusterPort}`,
    disable_mlock: true,
  };
  const server = start(vault.bin('vault'), ['server', `-config=${scratchFile('vault.json', JSON.stringify(config))}`]);
  return { ...server, name, port, url, tls: { ca_file: tls.ca_file } };
}

/** Starts an unsealed cluster with Raft storage and TLS, and waits until every node has a vote. */
export async function startVaultCluster(size, tls, prefix = 'vault') {
  const first = await startNode(`${prefix}-1`, tls, undefined);
  await first.until(() => vaultApi(first, 'GET', 'seal-status'));
  const { keys, root_token } = await vaultApi(first, 'PUT', 'init', { secret_shares: 1, secret_threshold: 1 });
  const unsealed = (node) =>
    Object.assign(node, {
      rootToken: root_token,
      unseal: () => node.until(async () => !(await vaultApi(node, 'PUT', 'unseal', { key: keys[0] })).sealed),
    }).unseal();
  await unsealed(first);
  await first.until(async () => (await vaultApi(first, 'GET', 'leader')).is_self);
  await vaultApi(first, 'PUT', 'storage/raft/autopilot/configuration', { server_stabilization_time: '1s' });
  const nodes = [first];
  for (let index = 2; index <= size; index++) nodes.push(await startNode(`${prefix}-${index}`, tls, first));
  await Promise.all(nodes.slice(1).map(unsealed));
  await first.until(async () => {
    const { servers } = (await vaultApi(first, 'GET', 'storage/raft/configuration')).data.config;
    return servers.filter((server) => server.voter).length === size;
  });
  return nodes;
}
