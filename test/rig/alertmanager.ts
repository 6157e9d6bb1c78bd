import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parse, stringify } from 'yaml';
import { debianTesting } from './packages.ts';
import { freePort, listen, scratchFile, scratchFolder, start } from './processes.ts';

export const alertmanager = debianTesting('prometheus-alertmanager');

/** Debian's build reads its templates from a fixed folder. This copy reads them from its working folder instead. */
export function relocatedProgram() {
  const fixed = '/usr/share/prometheus/alertmanager';
  const original = readFileSync(alertmanager.bin('prometheus-alertmanager'), 'latin1');
  const program = scratchFile(
    'alertmanager',
    Buffer.from(original.replaceAll(fixed, '.'.padEnd(fixed.length, '/')), 'latin1'),
  );
  chmodSync(program, 0o755);
  return { program, cwd: join(alertmanager.root, fixed) };
}

/** A real Alertmanager with the shipped routes, and a webhook on each receiver. */
export async function startAlertmanager() {
  const received = [];
  const webhook = createServer(async (request, response) => {
    const { receiver, alerts } = await json(request);
    received.push(...alerts.map((alert) => ({ receiver, ...alert })));
    response.end();
  });
  const hook = { url: `http://127.0.0.1:${await listen(webhook)}` };
  const config = parse(readFileSync('alerts/alertmanager.yml', 'utf8'));
  for (const receiver of config.receivers) receiver.webhook_configs = [hook];
  const address = `127.0.0.1:${await freePort()}`;
  const { program, cwd } = relocatedProgram();
  const server = start(
    program,
    [
      `--config.file=${scratchFile('alertmanager.yml', stringify(config))}`,
      `--storage.path=${scratchFolder()}`,
      `--web.listen-address=${address}`,
      '--cluster.listen-address=',
    ],
    { env: alertmanager.env, cwd },
  );
  await server.until(async () => (await fetch(`http://${address}/-/ready`)).ok);
  return {
    address,
    received,
    prometheusConfig: { alerting: { alertmanagers: [{ static_configs: [{ targets: [address] }] }] } },
  };
}
