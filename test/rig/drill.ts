import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { parse, stringify } from 'yaml';
import { command } from './daemon.ts';
import { libfaketime, libfaketimePath } from './faketime.ts';
import { conda } from './packages.ts';
import { postgres, startPostgres } from './postgres.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';
import { redis, startRedis } from './redis.ts';

const java = conda('openjdk=17');
const python = conda('python');

export const drillNeeds = [libfaketime, redis, postgres, java, python];

const service = (file) => fileURLToPath(new URL(`drill-services/${file}`, import.meta.url));
const example = (file) => fileURLToPath(new URL(`../../docs/examples/drill/${file}`, import.meta.url));

/** Two members with a lease of 3 s. Each is given its port, the store and the lock's name. */
async function twoOf(program, store) {
  const lock = randomUUID();
  const members = [
    { name: 'a', port: await freePort() },
    { name: 'b', port: await freePort() },
  ];
  const urls = members.map(({ name, port }) => ({ name, url: `http://127.0.0.1:${port}/` }));
  return {
    elections: [{ name: 'billing', kind: 'http', members: urls }],
    drill: {
      lease: '3s',
      store: `127.0.0.1:${store.port}`,
      members: members.map(({ name, port }) => ({ name, command: [...program, port, '{store}', lock] })),
    },
  };
}

/** Each starts a store, and gives the config for a drill. */
export const services = {
  /** docs/examples/drill, on free ports. */
  async example(...flags) {
    const ports = { 18080: await freePort(), 18081: await freePort(), 18082: await freePort() };
    const store = start(process.execPath, [example('store.mjs'), String(ports[18080])]);
    await store.until(() => fetch(`http://127.0.0.1:${ports[18080]}/`));
    const text = readFileSync(example('drill.yml'), 'utf8').replace(/1808\d/g, (port) => ports[port]);
    const config = parse(text, (_, value) => (value === 'service.mjs' ? example(value) : value));
    for (const member of config.drill.members) member.command.push(...flags);
    return config;
  },
  redisMutex: async () => twoOf([process.execPath, service('redis-mutex.mjs')], await startRedis()),
  lease: async () => twoOf([process.execPath, service('lease.mjs')], await startPostgres()),
  python: async () => twoOf([python.bin('python3'), service('timestamp_holder.py')], await startRedis()),
  async java() {
    const classes = scratchFolder();
    await promisify(execFile)(java.bin('javac'), ['-d', classes, service('WallClockHolder.java')]);
    const flags = ['-Dsun.net.httpserver.nodelay=true', '-XX:-UsePerfData', '-cp', classes];
    return twoOf([java.bin('java'), ...flags, 'WallClockHolder'], await startRedis());
  },
};

/** Starts the built command. `result` waits for its end. */
export function startDrill(config, ...flags) {
  const jsonFile = join(scratchFolder(), 'drill.json');
  const files = [`--config.file=${scratchFile('drill.yml', stringify(config))}`, `--output.json=${jsonFile}`];
  const drill = start(process.execPath, [command, 'drill', ...files, `--libfaketime=${libfaketimePath()}`, ...flags]);
  return {
    ...drill,
    async result() {
      const code = await drill.exited;
      return { code, output: drill.output(), ...JSON.parse(readFileSync(jsonFile, 'utf8') || '{}') };
    },
  };
}

export const runDrill = (config, ...flags) => startDrill(config, ...flags).result();
