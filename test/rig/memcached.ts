import { MemcachedClient } from '../../src/systems/memcached/client.ts';
import { fakeClock } from './faketime.ts';
import { debian } from './packages.ts';
import { freePort, onStop, scratchFile, start } from './processes.ts';

export const memcached = debian('memcached');

/** A memcached on loopback. `clock` is a `fakeClock`, `login` a `{ username, password }`, and `tls` an issued certificate with its `ca_file`. */
export async function startMemcached({ clock, login, tls, args = [] } = {}) {
  const port = await freePort();
  const url = `${tls ? 'memcacheds' : 'memcached'}://127.0.0.1:${port}`;
  const flags = [
    ...['-l', '127.0.0.1', '-p', `${port}`, '-t', '1', '-u', 'root', ...args],
    ...(login ? ['-Y', scratchFile('users', `${login.username}:${login.password}\n`)] : []),
    ...(tls ? ['-Z', '-o', `ssl_chain_cert=${tls.cert_file},ssl_key=${tls.key_file}`] : []),
  ];
  const client = new MemcachedClient({ url, ...login, tls: tls && { ca_file: tls.ca_file } });
  onStop(() => client.close());
  const server = start(memcached.bin('memcached'), flags, { env: { ...memcached.env, ...clock?.env } });
  await server.until(() => client.ask('stats'));
  return { ...server, port, url, ask: (command) => client.ask(command) };
}

export async function healthyMemcachedStore(name) {
  const servers = await Promise.all([0, 0.05].map((offset) => startMemcached({ clock: fakeClock(offset) })));
  return { name, kind: 'memcached', canary: {}, members: servers.map(({ url }, i) => ({ name: `cache-${i}`, url })) };
}
