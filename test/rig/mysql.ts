import { userInfo } from 'node:os';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { conda, debian } from './packages.ts';
import { freePort, scratchFolder, start } from './processes.ts';

export const mariadb = debian('mariadb-server');
export const mysql = conda('mysql-server');

const SMALL = [
  '--innodb-buffer-pool-size=16M',
  '--innodb-flush-log-at-trx-commit=0',
  '--innodb-doublewrite=OFF',
  '--innodb-use-native-aio=OFF',
  '--sync-binlog=0',
  '--performance-schema=OFF',
  '--skip-name-resolve',
];

const MARIADB = {
  bundle: mariadb,
  program: 'mariadbd',
  flags: [`--basedir=${mariadb.root}/usr`, '--innodb-log-file-size=4M'],
  install: ['mariadb-install-db', '--auth-root-authentication-method=normal', '--skip-test-db'],
  follow: (port) =>
    `CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=${port}, MASTER_USER='copier', MASTER_PASSWORD='copier',
    MASTER_USE_GTID=current_pos, MASTER_CONNECT_RETRY=1`,
  position: 'SELECT @@gtid_binlog_pos AS position',
  reach: 'SELECT MASTER_GTID_WAIT(?, 1) AS late',
  plain: [],
};

const MYSQL = {
  bundle: mysql,
  program: 'mysqld',
  flags: ['--mysqlx=OFF', '--gtid-mode=ON', '--enforce-gtid-consistency', '--innodb-redo-log-capacity=8M'],
  install: ['mysqld', '--initialize-insecure'],
  follow: (port) =>
    `CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=${port}, SOURCE_USER='copier',
    SOURCE_PASSWORD='copier', SOURCE_AUTO_POSITION=1, SOURCE_SSL=0, GET_SOURCE_PUBLIC_KEY=1, SOURCE_CONNECT_RETRY=1`,
  position: 'SELECT @@global.gtid_executed AS position',
  reach: 'SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 1) AS late',
  plain: ['--tls-version='],
};

async function startServer(flavour, { clock, replicaOf, tls, settings = {} } = {}) {
  const { bundle } = flavour;
  const folder = scratchFolder();
  const port = await freePort();
  const socketPath = join(folder, 'socket');
  const common = ['--no-defaults', `--datadir=${folder}/data`, `--tmpdir=${folder}`, ...SMALL, ...flavour.flags];
  const asWhom = `--user=${userInfo().username}`;
  const [installer, ...installFlags] = flavour.install;
  const install = start(bundle.bin(installer), [...common, ...installFlags], { env: bundle.env });
  if ((await install.exited) !== 0) throw new Error(`${installer} failed:\n${install.output()}`);

  const secure = tls && [`--ssl-cert=${tls.cert_file}`, `--ssl-key=${tls.key_file}`];
  const flags = [
    ...common,
    asWhom,
    '--bind-address=127.0.0.1',
    `--port=${port}`,
    `--socket=${socketPath}`,
    `--server-id=${port}`,
    '--log-bin=binlog',
    '--relay-log=relay',
    '--log-slave-updates',
    '--default-time-zone=+00:00',
    ...(secure ?? flavour.plain),
    ...(tls?.ca_file ? [`--ssl-ca=${tls.ca_file}`] : []),
    ...Object.entries(settings).map(([key, value]) => `--${key}=${value}`),
  ];
  const env = { ...bundle.env, ...clock?.env };
  let database;
  const server = {
    port,
    process: undefined,
    /** Runs statements as root, on a connection of their own, in the database `app` once there is one. */
    async query(text, values = undefined) {
      const connection = await createConnection({ socketPath, user: 'root', database, multipleStatements: true });
      try {
        return (await connection.query(text, values))[0];
      } finally {
        await connection.end();
      }
    },
    promote: () => server.query('STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF'),
    follow: (primary) => server.query(`SET GLOBAL read_only = ON; ${flavour.follow(primary.port)}; START REPLICA`),
    async catchUp(primary) {
      const [{ position }] = await primary.query(flavour.position);
      await server.process.until(async () => (await server.query(flavour.reach, [position]))[0].late === 0);
    },
    stop: () => server.process.stop('SIGTERM'),
    async start() {
      server.process = start(bundle.bin(flavour.program), flags, { env });
      await server.process.until(() => server.query('SELECT 1'));
    },
  };
  await server.start();
  await server.query(`SET sql_log_bin = 0; CREATE DATABASE app;
    CREATE USER copier IDENTIFIED BY 'copier'; GRANT REPLICATION SLAVE ON *.* TO copier`);
  database = 'app';
  if (replicaOf) {
    await server.follow(replicaOf);
    await server.catchUp(replicaOf);
  }
  return server;
}

/** Servers on loopback with an empty database `app`. The options are those of `startPostgres`. */
export const startMariadb = (options = {}) => startServer(MARIADB, options);
export const startMysql = (options = {}) => startServer(MYSQL, options);
