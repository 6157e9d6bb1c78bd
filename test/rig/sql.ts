import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { certificateAuthority, openssl } from './certificates.ts';
import { fakeClock, libfaketime } from './faketime.ts';
import { mariadb, mysql, startMariadb, startMysql } from './mysql.ts';
import { postgres, startPostgres } from './postgres.ts';
import { scratchFile } from './processes.ts';

const docs = (path) => readFileSync(new URL(`../../docs/${path}`, import.meta.url), 'utf8');

/** The password in the docs' statements. */
export const PASSWORD = 'change-me';

function flavour(name, kind, bundle, start, database) {
  return {
    name,
    kind,
    needs: [bundle, openssl, libfaketime],
    start,
    /** The first of the two on PostgreSQL, and the second on the others. */
    either: (onPostgres, onMysql) => (kind === 'postgres' ? onPostgres : onMysql),
    url: ({ port }, path = database) => `${kind}://127.0.0.1:${port}/${path}`,
    /** Runs the block of the docs page's least privileges that starts with this comment. */
    grant(server, comment) {
      const [, statements] = new RegExp(`\`\`\`sql\n(-- ${comment}[^\`]*)`).exec(docs(`systems/${kind}.md`));
      return server.query(statements);
    },
  };
}

export const POSTGRES = flavour('PostgreSQL', 'postgres', postgres, startPostgres, 'postgres');
export const MARIADB = flavour('MariaDB', 'mysql', mariadb, startMariadb, 'app');
export const MYSQL = flavour('MySQL', 'mysql', mysql, startMysql, 'app');
export const FLAVOURS = [POSTGRES, MARIADB, MYSQL];

/** A primary that speaks TLS and has the docs' user, then a replica for each further entry of `options`. */
export async function startSqlCluster(sql, ...options) {
  const ca = certificateAuthority();
  const tls = ca.issue('server', 'IP:127.0.0.1,DNS:db.example.net');
  const [first = {}, ...others] = options;
  const primary = await sql.start({ tls, ...first });
  await sql.grant(primary, 'Elections');
  const replicas = await Promise.all(others.map((own) => sql.start({ tls, replicaOf: primary, ...own })));
  const access = { password_file: scratchFile('password', `${PASSWORD}\n`), tls: { ca_file: ca.ca_file } };
  return { ca, primary, replicas, servers: [primary, ...replicas], access };
}

/** The one entry of an example file. */
export const exampleEntry = (file) => Object.values(parse(docs(`examples/${file}`)))[0][0];

const membersAt = (servers, url) => servers.map((server, index) => ({ name: `db-${index + 1}`, url: url(server) }));

/** The example election, with these servers as `db-1`, `db-2` and so on. */
export function sqlElection(sql, { access }, servers) {
  const entry = exampleEntry(`${sql.kind}.yml`);
  const path = new URL(entry.members[0].url).pathname.slice(1);
  return { ...entry, ...access, members: membersAt(servers, (server) => sql.url(server, path)) };
}

/** The example TTL store, likewise. */
export const sqlTtlStore = (sql, { access }, servers) => ({
  ...exampleEntry(`${sql.kind}-ttl.yml`),
  ...access,
  members: membersAt(servers, (server) => sql.url(server)),
});

/** The table that the example lease query reads, and the example's store on it. */
export async function startLeaseTable(sql, { primary, access }) {
  const type = sql.either('timestamptz', 'datetime(6)');
  await primary.query(`CREATE TABLE leases (name varchar(64), owner varchar(64), expires_at ${type})`);
  await sql.grant(primary, 'A lease table');
  return { ...exampleEntry(`${sql.kind}-lease.yml`).store, ...access, url: sql.url(primary) };
}

const healthyStore = (sql) => async (name) => {
  const cluster = await startSqlCluster(sql, {}, { clock: fakeClock(0.05) });
  await sql.grant(cluster.primary, 'Canaries');
  await cluster.replicas[0].catchUp(cluster.primary);
  return { ...sqlTtlStore(sql, cluster, cluster.servers), name };
};

/** Each starts a primary and a replica whose clocks are 50 ms apart, and gives the `ttl` entry that watches them. */
export const healthyPostgresStore = healthyStore(POSTGRES);
export const healthyMariadbStore = healthyStore(MARIADB);
export const healthyMysqlStore = healthyStore(MYSQL);
