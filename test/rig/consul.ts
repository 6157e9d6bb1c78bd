import { randomUUID } from 'node:crypto';
import { HttpClient } from '../../src/systems/http/client.ts';
import { conda } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start, until } from './processes.ts';

export const consul = conda('consul');

const MANAGEMENT_TOKEN = randomUUID();

/** Calls a server's API with every privilege. */
export async function consulApi(server, method, path, body = undefined) {
  const client = new HttpClient({ url: server.url, tls: server.tls, bearer_token: MANAGEMENT_TOKEN });
  return client.json({ method, path: `/v1/${path}`, body: JSON.stringify(body) }).finally(() => client.close());
}

/** Starts one agent with TLS and with ACLs that deny by default. `settings` go into its config file. */
export async function startConsulAgent(name, tls, settings = {}) {
  const ports = { https: await freePort(), server: await freePort(), serf_lan: await freePort() };
  const config = {
    node_name: name,
    data_dir: scratchFolder(),
    bind_addr: '127.0.0.1',
    ports: { ...ports, http: -1, dns: -1, serf_wan: -1 },
    disable_update_check: true,
    performance: { raft_multiplier: 2 },
    acl: { enabled: true, default_policy: 'deny', tokens: { master: MANAGEMENT_TOKEN, agent: MANAGEMENT_TOKEN } },
    ...tls,
    ...settings,
  };
  const args = ['agent', `-config-file=${scratchFile('consul.json', JSON.stringify(config))}`];
  const agent = { name, ports, url: `https://127.0.0.1:${ports.https}`, tls: { ca_file: tls.ca_file } };
  const launch = () => Object.assign(agent, start(consul.bin('consul'), args));
  return Object.assign(launch(), { launch });
}

/** Starts the servers of one datacenter. `token` has the least privileges that skewwatch needs. */
export async function startConsulCluster(size, tls, { token = randomUUID(), prefix = 'consul', ...settings } = {}) {
  const servers = [];
  for (let index = 1; index <= size; index++) {
    const retry_join = servers.map((server) => `127.0.0.1:${server.ports.serf_lan}`);
    const own = { server: true, bootstrap_expect: size, retry_join, retry_interval: '1s', ...settings };
    servers.push(await startConsulAgent(`${prefix}-${index}`, tls, own));
  }
  const policy = { Name: 'skewwatch', Rules: 'agent_prefix "" { policy = "read" }' };
  await servers[0].until(() => consulApi(servers[0], 'PUT', 'acl/policy', policy));
  await until(() => consulApi(servers[0], 'PUT', 'acl/token', { SecretID: token, Policies: [{ Name: policy.Name }] }));
  return { servers, token };
}
