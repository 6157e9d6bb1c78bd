import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';

export const command = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Unless a test names a time daemon, none is looked for: the machine's own is not the test's to ask. */
export const configText = (config) => stringify({ ...config, clock: { daemon: 'none', ...config.clock } });

/** Runs the built command to its end. */
export async function skewwatch(args, options = {}) {
  const run = start(process.execPath, [command, ...args], options);
  let stdout = '';
  run.child.stdout.on('data', (chunk) => {
    stdout += chunk;
  });
  return { code: await run.exited, stdout, output: run.output() };
}

export function parseExposition(text) {
  const unescaped = (value) => value.replace(/\\(.)/g, (_, char) => (char === 'n' ? '\n' : char));
  const samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((m) => [m[1], unescaped(m[2])])),
    value: Number(value),
  }));
  const all = (name, labels = {}) =>
    samples.filter((s) => s.name === name && Object.entries(labels).every(([key, value]) => s.labels[key] === value));
  return { text, samples, all, value: (name, labels = {}) => all(name, labels)[0]?.value };
}

/** Starts the built daemon with the given config, and waits until it is ready. */
export async function startDaemon(
  config = {},
  { env = {}, args = [], wrapper = [], port = 0, storage = scratchFolder() } = {},
) {
  const listenPort = port || (await freePort());
  const address = `127.0.0.1:${listenPort}`;
  const url = `http://${address}`;
  const configFile = scratchFile('skewwatch.yml', configText(config));
  const flags = [`--config.file=${configFile}`, `--web.listen-address=${address}`, `--storage.path=${storage}`];
  const [program, ...rest] = [...wrapper, process.execPath, command, ...flags, ...args];
  const daemon = start(program, rest, { env });
  await daemon.until(() => daemon.output().includes(address));
  const metrics = async () => parseExposition(await (await fetch(`${url}/metrics`)).text());
  return {
    ...daemon,
    address,
    port: listenPort,
    url,
    storage,
    configFile,
    metrics,
    value: async (name, labels = {}) => (await metrics()).value(name, labels),
    reload(next) {
      writeFileSync(configFile, typeof next === 'string' ? next : configText(next));
      daemon.signal('SIGHUP');
    },
  };
}
