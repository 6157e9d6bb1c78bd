import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { conda, debian } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';

const jars = debian('libzookeeper-java');
// Debian's Java cannot run from an unpacked package: it reads its settings from /etc.
const java = conda('openjdk=17');

export const zookeeper = [jars, java];

const JARS = [
  ...['zookeeper', 'zookeeper-jute', 'commons-io', 'metrics-core', 'snappy-java', 'slf4j-api', 'slf4j-simple'],
  ...['buffer', 'codec', 'common', 'handler', 'resolver', 'transport'].map((part) => `netty-${part}`),
  ...['epoll', 'unix-common'].map((part) => `netty-transport-native-${part}`),
];

/** A jar that the machine already has is not in the bundle. */
const classPath = () =>
  JARS.map((jar) => [jars.root, '/'].map((root) => join(root, `usr/share/java/${jar}.jar`)).find(existsSync));

/** ZooKeeper demands a client certificate on its TLS port by default. */
function tlsSettings(tls, port) {
  const keyStore = scratchFile('server.pem', readFileSync(tls.key_file, 'utf8') + readFileSync(tls.cert_file, 'utf8'));
  return [
    `secureClientPort=${port}`,
    'secureClientPortAddress=127.0.0.1',
    'serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory',
    `ssl.keyStore.location=${keyStore}`,
    'ssl.trustStore.type=PEM',
    `ssl.trustStore.location=${tls.ca_file}`,
  ];
}

/** Starts an ensemble, or for a `size` of 1 a standalone server. `settings` are further lines of zoo.cfg. */
export async function startZooKeeper(size, { tls = undefined, prefix = 'zookeeper', settings = [] } = {}) {
  const peers = [];
  for (let id = 1; id <= size; id++) peers.push(`server.${id}=127.0.0.1:${await freePort()}:${await freePort()}`);
  const servers = [];
  for (let id = 1; id <= size; id++) {
    const [port, data] = [await freePort(), scratchFolder()];
    writeFileSync(join(data, 'myid'), String(id));
    const lines = [
      ...['tickTime=500', 'initLimit=40', 'syncLimit=8', `dataDir=${data}`, 'admin.enableServer=false', 'forceSync=no'],
      ...(tls ? tlsSettings(tls, port) : [`clientPort=${port}`, 'clientPortAddress=127.0.0.1']),
      ...(size > 1 ? peers : []),
      ...settings,
    ];
    const args = [
      ...['-Xmx128m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData', '-cp', classPath().join(':')],
      ...['org.apache.zookeeper.server.quorum.QuorumPeerMain', scratchFile('zoo.cfg', lines.join('\n'))],
    ];
    const server = { name: `${prefix}-${id}`, port, url: `${tls ? 'tls' : 'tcp'}://127.0.0.1:${port}` };
    const launch = () => Object.assign(server, start(java.bin('java'), args));
    servers.push(Object.assign(launch(), { launch }));
  }
  return servers;
}
