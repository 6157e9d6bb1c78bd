import { readFileSync } from 'node:fs';
import { createClient } from '@redis/client';
import { fakeClock } from './faketime.ts';
import { conda, debian } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';
import { startProxy } from './proxy.ts';

export const redis = debian('redis-server', 'redis-tools');
export const valkey = conda('valkey-server');

async function startServer({ lines, flags = [], clock, bundle = redis, port }) {
  const listenPort = port ?? (await freePort());
  const common = [`port ${listenPort}`, 'bind 127.0.0.1', `dir ${scratchFolder()}`];
  const file = scratchFile('redis.conf', `${[...common, ...lines].join('\n')}\n`);
  const program = bundle.bin(bundle === valkey ? 'valkey-server' : 'redis-server');
  const server = start(program, [file, ...flags], { env: { ...bundle.env, ...clock?.env } });

  /** Runs one command as the default user, on a connection of its own. */
  async function command(...words) {
    const client = createClient({ RESP: 2, socket: { host: '127.0.0.1', port: listenPort, reconnectStrategy: false } });
    client.on('error', () => {});
    await client.connect();
    try {
      return await client.sendCommand(words.map(String));
    } finally {
      client.destroy();
    }
  }
  await server.until(() => command('PING'));
  return { ...server, port: listenPort, url: `redis://127.0.0.1:${listenPort}`, clock, command };
}

/**
 * A Redis server, or with `bundle: valkey` a Valkey one. `replicaOf` is anything with a `port`, a proxy included;
 * the replica is in sync on return. `clock` is a `fakeClock`, and `config` holds further lines of redis.conf.
 */
export async function startRedis({ replicaOf, config = [], ...options } = {}) {
  const lines = ['save ""', 'repl-diskless-sync-delay 0', ...config];
  if (replicaOf) lines.push(`replicaof 127.0.0.1 ${replicaOf.port}`);
  const server = await startServer({ lines, ...options });
  if (replicaOf) await server.until(async () => (await server.command('ROLE'))[3] === 'connected');
  return server;
}

/** A Sentinel that watches `primary` under `name`. */
export function startSentinel({ primary, name = 'main', quorum = 2, downAfter = 3000, config = [], ...options }) {
  const lines = [
    `sentinel monitor ${name} 127.0.0.1 ${primary.port} ${quorum}`,
    `sentinel down-after-milliseconds ${name} ${downAfter}`,
    `sentinel failover-timeout ${name} 10000`,
    ...config,
  ];
  return startServer({ lines, flags: ['--sentinel'], ...options });
}

const SLOTS = 16_384;

/** A Cluster. Each entry of `shards` lists the options of its primary and then of its replicas, and so does the result. */
export async function startCluster(shards) {
  const startNode = async ({ config = [], ...options }) => {
    const bus = await freePort();
    const lines = ['cluster-enabled yes', `cluster-port ${bus}`, 'cluster-node-timeout 5000', ...config];
    const node = await startRedis({ config: lines, ...options });
    return { ...node, bus, id: await node.command('CLUSTER', 'MYID') };
  };
  const started = await Promise.all(shards.map((shard) => Promise.all(shard.map(startNode))));
  const nodes = started.flat();
  const edge = (index) => Math.floor((SLOTS * index) / started.length);
  for (const [index, [primary]] of started.entries()) {
    await primary.command('CLUSTER', 'ADDSLOTSRANGE', edge(index), edge(index + 1) - 1);
    await primary.command('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
  }
  for (const [index, node] of nodes.entries()) {
    for (const other of nodes.slice(0, index))
      await node.command('CLUSTER', 'MEET', '127.0.0.1', other.port, other.bus);
  }
  for (const [primary, ...replicas] of started) {
    for (const replica of replicas) {
      await replica.until(() => replica.command('CLUSTER', 'REPLICATE', primary.id));
      await replica.until(async () => (await replica.command('ROLE'))[3] === 'connected');
    }
  }
  for (const node of nodes) await node.until(async () => (await node.command('CLUSTER', 'INFO')).includes('state:ok'));
  return started;
}

/** A primary and a replica for each further clock offset. Each replica follows through a proxy, its `link`. */
export async function startReplicated([primaryOffset, ...replicaOffsets], options = {}) {
  const primary = await startRedis({ clock: fakeClock(primaryOffset), ...options });
  const replicas = replicaOffsets.map(async (offset) => {
    const link = await startProxy(primary.port);
    return { ...(await startRedis({ replicaOf: link, clock: fakeClock(offset), ...options })), link };
  });
  return [primary, ...(await Promise.all(replicas))];
}

/** `{ eu: server }` as the `members` of a config. */
export const membersOf = (servers) => Object.entries(servers).map(([name, { url }]) => ({ name, url }));

/** The redis.conf line for the user `skewwatch`, with the rules that docs/systems/redis.md gives for these jobs. */
export function leastPrivileges(jobs, password = 'secret') {
  const page = readFileSync(new URL('../../docs/systems/redis.md', import.meta.url), 'utf8');
  const rules = jobs.map((job) => new RegExp(`^\\| ${job} \\| \`(.*?)\``, 'm').exec(page)[1].replaceAll('\\|', '|'));
  return `user skewwatch on >${password} -@all ${rules.join(' ')}`;
}

export async function healthyRedisStore(name, bundle = redis) {
  const [a, b, c] = await startReplicated([0, 0.025, -0.025], { bundle });
  return { name, kind: 'redis', canary: {}, members: membersOf({ a, b, c }) };
}
