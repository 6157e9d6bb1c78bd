import { chmodSync, readFileSync } from 'node:fs';
import { MongoClient } from 'mongodb';
import { fakeClock } from './faketime.ts';
import { conda } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';
import { startProxy } from './proxy.ts';

export const mongodb = conda('mongodb');
/** Runs wherever a test gives the server a clock of its own: the allocator of 8.3 hangs under libfaketime. */
export const mongodb7 = conda('mongodb=7');

/** The environment for a fixed clock offset, without the two libfaketime habits that keep an idle mongod busy. */
export const clockAhead = (seconds) => ({
  ...fakeClock(seconds).env,
  FAKETIME_NO_CACHE: undefined,
  FAKETIME_FORCE_MONOTONIC_FIX: '0',
});

const ROOT = { username: 'root', password: 'root-password' };

/** Runs one command on that very server, as root once there is one. */
export async function mongoCommand(server, command, database = 'admin') {
  const options = { directConnection: true, serverSelectionTimeoutMS: 2000, auth: server.login };
  const tls = server.tls && { tls: true, tlsCAFile: server.tls.ca_file };
  const client = new MongoClient(server.url, { ...options, ...tls });
  return client
    .db(database)
    .command(command)
    .finally(() => client.close());
}

function tlsFlags(tls) {
  const pem = scratchFile('server.pem', readFileSync(tls.key_file, 'utf8') + readFileSync(tls.cert_file, 'utf8'));
  const files = [`--tlsCertificateKeyFile=${pem}`, `--tlsCAFile=${tls.ca_file}`];
  return ['--tlsMode=requireTLS', '--tlsAllowConnectionsWithoutCertificates', ...files];
}

export async function startMongod(name, { tls = undefined, args = [], env = {} } = {}) {
  const port = await freePort();
  const flags = [
    ...[`--port=${port}`, '--bind_ip=127.0.0.1', '--nounixsocket', `--dbpath=${scratchFolder()}`, '--quiet'],
    ...['--wiredTigerCacheSizeGB=0.25', '--setParameter=diagnosticDataCollectionEnabled=false'],
    ...(tls ? tlsFlags(tls) : []),
    ...args,
  ];
  const server = {
    ...start(('LD_PRELOAD' in env ? mongodb7 : mongodb).bin('mongod'), flags, { env }),
    name,
    port,
    url: `mongodb://127.0.0.1:${port}`,
    tls,
  };
  await server.until(() => mongoCommand(server, { hello: 1 }));
  return server;
}

/**
 * Starts a replica set with access control. The first member is its primary, and stays so until a test moves the role:
 * the election timeout is long. Peers reach each member through its `peerProxy`.
 */
export async function startReplicaSet(
  size,
  { set = 'rs0', prefix = 'mongodb', tls = undefined, args = [], env = (_index) => ({}) } = {},
) {
  const keyFile = scratchFile('key', 'replicasetkey');
  chmodSync(keyFile, 0o600);
  const flags = [`--replSet=${set}`, `--keyFile=${keyFile}`, '--oplogSize=16', ...args];
  const members = await Promise.all(
    Array.from({ length: size }, async (_, index) => {
      const server = await startMongod(`${prefix}-${index + 1}`, { tls, args: flags, env: env(index) });
      return Object.assign(server, { peerProxy: await startProxy(server.port) });
    }),
  );
  const [first] = members;
  const hosts = members.map((member, _id) => ({ _id, host: member.peerProxy.address }));
  // Only a set of one elects at once, and nothing but that is allowed before there is a user.
  await mongoCommand(first, { replSetInitiate: { _id: set, members: hosts.slice(0, 1) } });
  await first.until(() => mongoCommand(first, { createUser: ROOT.username, pwd: ROOT.password, roles: ['root'] }));
  for (const member of members) member.login = ROOT;
  const settings = { electionTimeoutMillis: 600_000, heartbeatIntervalMillis: 500, catchUpTimeoutMillis: 0 };
  await reconfigure(first, (config) => ({ ...config, members: hosts, settings: { ...config.settings, ...settings } }));
  for (const member of members.slice(1))
    await member.until(async () => (await mongoCommand(member, { hello: 1 })).secondary);
  return members;
}

/** Forces a changed config on the set, as far as that member reaches it. */
export async function reconfigure(member, change) {
  const { config } = await mongoCommand(member, { replSetGetConfig: 1 });
  await mongoCommand(member, { replSetReconfig: change(config), force: true });
}

/** Makes that member the primary. */
export const stepUp = (member) =>
  member.until(async () => {
    if ((await mongoCommand(member, { hello: 1 })).isWritablePrimary) return true;
    await mongoCommand(member, { replSetStepUp: 1 });
  });

/** Makes the canary collection, and the user `skewwatch` with the privileges that the docs give. */
export async function prepareCanaries(primary, password) {
  const indexes = [{ key: { expires_at: 1 }, name: 'expires_at_1', expireAfterSeconds: 0 }];
  await mongoCommand(primary, { createIndexes: 'canary', indexes }, 'skewwatch');
  const resource = { db: 'skewwatch', collection: 'canary' };
  const privileges = [{ resource, actions: ['find', 'insert', 'remove', 'listIndexes'] }];
  await mongoCommand(primary, { createRole: 'skewwatch', privileges, roles: [] });
  await mongoCommand(primary, { createUser: 'skewwatch', pwd: password, roles: ['skewwatch'] });
}

/** A healthy replica set's entry for `ttl`, with clocks 50 ms apart. */
export async function healthyMongodbStore(name) {
  const members = await startReplicaSet(3, { env: (index) => clockAhead([0, 0.025, -0.025][index]) });
  await prepareCanaries(members[0], 'password');
  const listed = members.map((member) => ({ name: member.name, url: member.url }));
  return { name, kind: 'mongodb', username: 'skewwatch', password: 'password', canary: {}, members: listed };
}
