import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { libfaketime } from './faketime.ts';
import { debian } from './packages.ts';
import { freePort, onStop, until } from './processes.ts';
import { unprivileged } from './unprivileged.ts';

export const postgres = debian('postgresql-15');

export const postgresPrograms = join(postgres.root, 'usr/lib/postgresql/15/bin');

/** Small, quick and quiet. */
export const POSTGRES_SETTINGS = {
  unix_socket_directories: '',
  dynamic_shared_memory_type: 'mmap',
  shared_buffers: '8MB',
  max_connections: 40,
  fsync: 'off',
  jit: 'off',
  autovacuum: 'off',
};

/** Runs one query as the superuser, on a connection of its own, and gives its rows. */
export async function postgresQuery(port, text, values = undefined) {
  const client = new pg.Client({ host: '127.0.0.1', port, user: 'postgres', database: 'postgres' });
  client.on('error', () => {});
  await client.connect();
  try {
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/**
 * A PostgreSQL server on loopback. The superuser `postgres` needs no password; every other role does.
 * `clock` is a `fakeClock`, `replicaOf` another such server, and `tls` a `{ cert_file, key_file }`, with which other
 * roles must use TLS. A `ca_file` in it makes them show a certificate too.
 */
export async function startPostgres({ clock, replicaOf, tls, settings = {} } = {}) {
  const user = await unprivileged(clock ? [postgres, libfaketime] : [postgres]);
  const port = await freePort();
  const data = join(user.home, 'data');
  const program = (name) => join(postgresPrograms, name);
  const common = ['--no-sync', '-U', 'postgres', '-D', data];
  if (replicaOf) {
    const source = ['-h', '127.0.0.1', '-p', String(replicaOf.port)];
    await user.run(program('pg_basebackup'), [...common, ...source, '-R', '--checkpoint=fast'], postgres.env);
  } else {
    await user.run(program('initdb'), [...common, '-A', 'trust', '-E', 'UTF8', '--wal-segsize=1'], {
      ...postgres.env,
      TZ: 'UTC',
    });
  }
  const others = `${tls ? 'hostssl' : 'host'} all all 127.0.0.0/8 scram-sha-256`;
  writeFileSync(
    join(data, 'pg_hba.conf'),
    `host all,replication postgres 127.0.0.0/8 trust\n${others}${tls?.ca_file ? ' clientcert=verify-ca' : ''}\n`,
  );
  const all = {
    ...POSTGRES_SETTINGS,
    listen_addresses: '127.0.0.1',
    port,
    wal_keep_size: '16MB',
    ...(tls && { ssl: 'on', ssl_cert_file: user.own(tls.cert_file), ssl_key_file: user.own(tls.key_file) }),
    ...(tls?.ca_file && { ssl_ca_file: user.own(tls.ca_file) }),
    ...settings,
  };
  const flags = Object.entries(all).flatMap(([key, value]) => ['-c', `${key}=${value}`]);
  const server = {
    port,
    /** The superuser's. */
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    process: undefined,
    query: (text, values = undefined) => postgresQuery(port, text, values),
    promote: () => server.query('SELECT pg_promote(true, 120)'),
    async catchUp(primary) {
      const [{ position }] = await primary.query('SELECT pg_current_wal_lsn() AS position');
      await until(async () => (await server.query('SELECT 1 WHERE pg_last_wal_replay_lsn() >= $1', [position]))[0]);
    },
    /** A fast shutdown. `start` brings it back. */
    stop: () => server.process.stop('SIGINT'),
    async start() {
      const running = user.start(program('postgres'), ['-D', data, ...flags], { ...postgres.env, ...clock?.env });
      server.process = running;
      // A SIGKILL would leave its shared memory behind.
      onStop(() => running.stop('SIGQUIT'));
      await running.until(() => server.query('SELECT 1'));
    },
    /** Makes a stopped server a replica of another from its next start on. */
    follow(primary) {
      writeFileSync(join(data, 'standby.signal'), '');
      flags.push('-c', `primary_conninfo=host=127.0.0.1 port=${primary.port} user=postgres`);
    },
  };
  await server.start();
  return server;
}
