import { conda } from './packages.ts';
import { freePort, scratchFolder, start } from './processes.ts';
import { startProxy } from './proxy.ts';

export const etcd = conda('etcd');

const loopback = (port, scheme = 'http') => `${scheme}://127.0.0.1:${port}`;

/** Runs etcdctl to its end, and returns what it printed. Throws if it fails. */
export async function etcdctl(member, ...args) {
  const run = start(etcd.bin('etcdctl'), [`--endpoints=${member.url}`, ...member.ctlFlags, ...args]);
  if ((await run.exited) !== 0) throw new Error(`etcdctl ${args.join(' ')}: ${run.output()}`);
  return run.output();
}

/**
 * Starts a cluster and waits until it serves. Each member is a process handle with `name`, `port`, `url` and
 * `restart()`. With `tls` (`ca_file`, `cert_file`, `key_file`) clients need TLS. With `proxied`, peers reach each
 * member through its `peerProxy`. `env` gives the environment of the member with that index.
 */
export async function startEtcdCluster(size = 3, { args = [], env = (_index) => ({}), tls, proxied = false } = {}) {
  const members = [];
  for (let index = 0; index < size; index++) {
    const [port, peerPort] = [await freePort(), await freePort()];
    const peerProxy = proxied ? await startProxy(peerPort) : undefined;
    members.push({
      name: `etcd-${index + 1}`,
      port,
      url: loopback(port, tls ? 'https' : 'http'),
      peerPort,
      peerProxy,
      peerUrl: loopback(peerProxy?.port ?? peerPort),
      ctlFlags: tls ? [`--cacert=${tls.ca_file}`, `--cert=${tls.cert_file}`, `--key=${tls.key_file}`] : [],
    });
  }
  const serving = (member) => member.until(() => member.output().includes('ready to serve client requests'));
  for (const [index, member] of members.entries()) {
    const flags = [
      `--name=${member.name}`,
      `--data-dir=${scratchFolder()}/data`,
      `--listen-client-urls=${member.url}`,
      `--advertise-client-urls=${member.url}`,
      `--listen-peer-urls=${loopback(member.peerPort)}`,
      `--initial-advertise-peer-urls=${member.peerUrl}`,
      `--initial-cluster=${members.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(',')}`,
      '--unsafe-no-fsync',
      ...(tls ? [`--cert-file=${tls.cert_file}`, `--key-file=${tls.key_file}`] : []),
      ...args,
    ];
    const launch = (...more) =>
      Object.assign(member, start(etcd.bin('etcd'), [...flags, ...more], { env: env(index) }));
    launch();
    member.restart = async (...more) => {
      await member.stop('SIGTERM');
      await serving(launch(...more));
    };
  }
  await Promise.all(members.map(serving));
  // The log line comes just before the port is served.
  for (const member of members) await member.until(() => etcdctl(member, 'endpoint', 'status'));
  return members;
}

/** A cluster of one. */
export const startEtcd = async (options = {}) => (await startEtcdCluster(1, options))[0];

/** Turns authentication on. The user `skewwatch` gets `password`, and readwrite on `prefix` if there is one. */
export async function secureEtcd(member, password, prefix = undefined) {
  await etcdctl(member, 'user', 'add', 'root:root-password');
  await etcdctl(member, 'user', 'add', `skewwatch:${password}`);
  if (prefix) {
    await etcdctl(member, 'role', 'add', 'skewwatch');
    await etcdctl(member, 'role', 'grant-permission', 'skewwatch', '--prefix=true', 'readwrite', prefix);
    await etcdctl(member, 'user', 'grant-role', 'skewwatch', 'skewwatch');
  }
  await etcdctl(member, 'auth', 'enable');
}

/** A healthy cluster's entry for `ttl`. Go reads the clock past libfaketime, so its members share one. */
export async function healthyEtcdStore(name) {
  const members = await startEtcdCluster();
  return { name, kind: 'etcd', canary: {}, members: members.map((member) => ({ name: member.name, url: member.url })) };
}
