import { Resolver } from 'node:dns/promises';
import { writeFileSync } from 'node:fs';
import { debian } from './packages.ts';
import { freePort, scratchFile, start } from './processes.ts';

export const dnsmasq = debian('dnsmasq-base');

/** A DNS server on loopback for the zone `test`. It forwards nothing. `records` are lines of dnsmasq's config. */
export async function startDns(records) {
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const file = scratchFile('dnsmasq.conf', '');
  const base = [`port=${port}`, 'listen-address=127.0.0.1', 'bind-interfaces', 'no-resolv', 'no-hosts', 'local=/test/'];
  const resolver = new Resolver({ timeout: 500, tries: 1 });
  resolver.setServers([address]);
  let server;
  async function serve(lines) {
    await server?.stop();
    writeFileSync(file, [...base, 'txt-record=ready.test,yes', ...lines, ''].join('\n'));
    server = start(dnsmasq.bin('dnsmasq'), ['--no-daemon', `--conf-file=${file}`], { env: dnsmasq.env });
    await server.until(() => resolver.resolveTxt('ready.test'));
  }
  await serve(records);
  return { address, serve, signal: (signal) => server.signal(signal), stop: () => server.stop() };
}
