import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { dnsmasq } from './dns.ts';
import { busybox } from './namespace.ts';
import { freePort, listen, onStop, start } from './processes.ts';

export const sickNeeds = [dnsmasq, busybox];

/** It resolves to loopback, but only by way of the second search domain. */
export const HEALTHY_NAME = 'healthy';

const MEGABYTE = Buffer.from('other_metric{padding="abcdefghijklmnopqrstuv"} 1\n'.repeat(20_000));

/** Ways for a member to answer badly. `body` is what it should have said. */
export const FAULTS = {
  hang: () => {},
  reset: (response) => response.destroy(),
  garbage: (response) => response.socket.end('\x00\xff<not http>'),
  nonsense: (response) => response.end('{"leader": "maybe"'),
  async drip(response, body) {
    for (const char of body) if (!response.destroyed) await sleep(50, response.write(char));
    response.end();
  },
  endless(response) {
    response.on('drain', () => response.write(MEGABYTE)).write(MEGABYTE);
  },
};

const EXPOSITIONS = {
  'long-line': `lead{${'a'.repeat(250_000)}} 1\n`,
  backtracking: `lead{name="${'a'.repeat(5000)}!"} 1\n`,
  large: Buffer.concat([...Array(5).fill(MEGABYTE), Buffer.from('lead{name="a"} 0\n')]),
};

const nested = Array.from({ length: 12 }, (_, i) => `x-${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`);

/** Files that a reload must refuse. */
export const BAD_CONFIGS = {
  'broken YAML': 'elections: [',
  'nested aliases': ['x-0: &a0 []', ...nested, 'elections: *a12'].join('\n'),
  '30,000 keys': Array.from({ length: 30_000 }, (_, i) => `key${i}: 1`).join('\n'),
};

/** Answers for `*.good.test`, and never for `*.silent.test`. Port 53 is free only inside `inOwnNetwork`. */
async function startNameServer() {
  const silent = createSocket('udp4');
  await once(silent.bind(0, '127.0.0.1'), 'listening');
  onStop(() => silent.close());
  const flags = [
    ...['no-daemon', 'conf-file=/dev/null', 'listen-address=127.0.0.1', 'bind-interfaces', 'no-resolv', 'no-hosts'],
    ...['local=/#/', 'address=/good.test/127.0.0.1', 'dns-forward-max=10000'],
    `server=/silent.test/127.0.0.1#${silent.address().port}`,
  ].map((flag) => `--${flag}`);
  const server = start(dnsmasq.bin('dnsmasq'), flags, { env: dnsmasq.env });
  await server.until(() => new Resolver({ timeout: 500, tries: 1 }).resolve4('ready.good.test'));
}

const SCHEMES = {
  http: 'http',
  etcd: 'http',
  redis: 'redis',
  zookeeper: 'tcp',
  postgres: 'postgres',
  mysql: 'mysql',
  mongodb: 'mongodb',
};

/** Every sort of sick target, and the config that watches them. All their elections are named `sick-…`. */
export async function startSickTargets() {
  await startNameServer();
  const silentPort = await listen(createTcpServer((socket) => socket.on('error', () => {}).resume()));
  const server = createServer(({ url }, response) => {
    const [, fault] = url.split('/');
    if (fault in EXPOSITIONS) response.end(EXPOSITIONS[fault]);
    else FAULTS[fault](response, '{"leader": false}'.padEnd(200));
  });
  const origin = `http://127.0.0.1:${await listen(server)}`;
  const served = (faults) => Object.keys(faults).map((name) => ({ name, url: `${origin}/${name}` }));
  const refused = await freePort();
  // Three silent names for each driver: two are enough to fill Node's own lookup threads.
  const unreachable = (kind, scheme) => [
    ...[1, 2, 3].map((i) => ({ name: `silent-name-${i}`, url: `${scheme}://${kind}-${i}.silent.test:1234` })),
    { name: 'no-such-name', url: `${scheme}://${kind}.empty.test.:1234` },
    { name: 'mute', url: `${scheme}://${HEALTHY_NAME}:${silentPort}` },
    { name: 'refused', url: `${scheme}://${HEALTHY_NAME}:${refused}` },
  ];
  const config = {
    clock: { ntp_servers: [1, 2, 3].map((i) => `ntp-${i}.silent.test`) },
    agents: { urls: [...unreachable('agent', 'http'), ...served(FAULTS)].map(({ url }) => url) },
    elections: [
      ...Object.entries(SCHEMES).map(([kind, scheme]) => ({
        name: `sick-${kind}`,
        kind,
        ...(['postgres', 'mysql'].includes(kind) && { username: 'skewwatch' }),
        members: unreachable(kind, scheme),
      })),
      { name: 'sick-replies', kind: 'http', members: served(FAULTS) },
      {
        name: 'sick-expositions',
        kind: 'metric',
        metric: 'lead{name=~"(a+)+"}',
        members: served({ ...EXPOSITIONS, endless: true }),
      },
    ],
    ttl: [
      { name: 'sick-cache', kind: 'memcached', canary: { ttl: '10s' }, members: unreachable('cache', 'memcached') },
    ],
  };
  return { config, silentPort };
}
