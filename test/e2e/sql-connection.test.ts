import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { beforeAll, expect, test } from 'vitest';
import { mysqlDialect } from '../../src/systems/mysql/dialect.ts';
import { postgresDialect } from '../../src/systems/postgres/dialect.ts';
import { SqlClient } from '../../src/systems/sql/client.ts';
import { kindOf } from '../../src/systems/table.ts';
import { certificateAuthority } from '../rig/certificates.ts';
import { freePort, listen, onStop, scratchFile, until } from '../rig/processes.ts';
import { startProxy } from '../rig/proxy.ts';
import { FLAVOURS, MARIADB, PASSWORD, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';

const reasonOf = (promise) =>
  promise.then(
    () => 'answered',
    (error) => error.reason,
  );

for (const sql of FLAVOURS) {
  describeWith(sql.needs, `connecting to ${sql.name}`, () => {
    let cluster;
    let plain;
    beforeAll(async () => {
      [cluster, plain] = await Promise.all([startSqlCluster(sql), sql.start()]);
      await sql.grant(plain, 'Elections');
    });

    const url = (server) => sql.url(server, '');
    function connect(target = {}, life = undefined) {
      const whole = { url: url(cluster.primary), ...cluster.access, ...target };
      const client = new SqlClient(sql.either(postgresDialect, mysqlDialect), whole, 'read', life);
      onStop(() => client.close());
      return client;
    }
    async function attempt(target) {
      const client = connect(target);
      return reasonOf(client.query('SELECT 1')).finally(() => client.close());
    }
    const session = async (client) =>
      (await client.query(`SELECT ${sql.either('pg_backend_pid()', 'CONNECTION_ID()')} AS id`))[0].id;

    test('verifies the chain, and the name or address', async () => {
      const { ca_file } = cluster.ca;
      const stranger = certificateAuthority().ca_file;
      expect(await attempt({})).toBe('answered');
      expect(await attempt({ tls: { ca_file, server_name: 'db.example.net' } })).toBe('answered');
      expect(await attempt({ tls: { ca_file, server_name: 'other.example.net' } })).toBe('tls');
      expect(await attempt({ tls: { ca_file, server_name: '127.0.0.2' } })).toBe('tls');
      expect(await attempt({ url: url(cluster.primary).replace('127.0.0.1', 'localhost') })).toBe('tls');
      expect(await attempt({ tls: { ca_file: stranger } })).toBe('tls');
      expect(await attempt({ tls: {} })).toBe('tls');
      expect(await attempt({ tls: { ca_file: stranger, insecure_skip_verify: true } })).toBe('answered');
    });

    test('never falls back to plain text once TLS is asked for', async () => {
      expect(await attempt({ url: url(plain), tls: undefined })).toBe('answered');
      expect(await attempt({ url: `${url(plain)}?sslmode=disable`, tls: undefined })).toBe('answered');
      expect(await attempt({ url: url(plain) })).toBe('tls');
      expect(await attempt({ url: `${url(plain)}?sslmode=require`, tls: undefined })).toBe('tls');
      expect(await attempt({ url: `${url(plain)}?useSSL=true`, tls: undefined })).toBe('tls');
      expect(await attempt({ url: `${url(plain)}?sslmode=prefer` })).toBe('tls');
    });

    const withQuery = (server, query) => ({ url: `${url(server)}?${query}`, tls: undefined });

    test('uses TLS where it is preferred and offered, and does without where it is not offered', async () => {
      const query = sql.either(
        'sslmode=prefer&connect_timeout=10&channel_binding=prefer',
        'ssl-mode=PREFERRED&charset=utf8',
      );
      const cipher = sql.either(
        'SELECT cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
        "SHOW STATUS LIKE 'Ssl_cipher'",
      );
      const isEncrypted = async (client) => Boolean(Object.values((await client.query(cipher))[0]).at(-1));
      expect(await isEncrypted(connect(withQuery(cluster.primary, query)))).toBe(true);
      const client = connect(withQuery(plain, query));
      expect(await Promise.all([isEncrypted(client), isEncrypted(client)])).toEqual([false, false]);
    });

    test('takes its CA and its login from the URL, and checks no name under verify-ca', async () => {
      const byName = (query) => ({
        url: withQuery(cluster.primary, query).url.replace('127.0.0.1', 'localhost'),
        tls: undefined,
      });
      const ca = (file = cluster.ca.ca_file) => `${sql.either('sslrootcert', 'ssl-ca')}=${file}`;
      const login = withQuery(cluster.primary, `sslmode=verify-full&${ca()}&user=skewwatch&password=${PASSWORD}`);
      expect(await attempt({ ...login, password_file: undefined })).toBe('answered');
      expect(await attempt(byName(`sslmode=verify-full&${ca()}`))).toBe('tls');
      expect(await attempt(byName(`sslmode=verify-ca&${ca()}`))).toBe('answered');
      expect(await attempt(byName(`sslmode=verify-ca&${ca(certificateAuthority().ca_file)}`))).toBe('tls');
      expect(await attempt(byName('sslmode=verify-ca'))).toBe('tls');
    });

    test('shows a client certificate', async () => {
      const { ca } = cluster;
      const strict = await sql.start({ tls: { ...ca.issue(), ca_file: ca.ca_file } });
      await sql.grant(strict, 'Elections');
      await strict.query(sql.either('SELECT 1', 'ALTER USER skewwatch REQUIRE X509'));
      expect(await attempt({ url: url(strict) })).toBe('unauthorized');
      expect(await attempt({ url: url(strict), tls: { ca_file: ca.ca_file, ...ca.issue('me') } })).toBe('answered');
      await strict.stop();
    });

    test('reads the password file again on each connect, and repeats no secret', async () => {
      const password_file = scratchFile('password', 'not-this-one');
      const client = connect({ password_file });
      const refusal = await client.query('SELECT 1').catch((error) => error);
      expect(refusal.reason).toBe('unauthorized');
      expect(refusal.message).not.toMatch(/not-this-one|skewwatch|127/);
      writeFileSync(password_file, `${PASSWORD}\n`);
      expect(await client.query('SELECT 1 AS one')).toEqual([{ one: '1' }]);
    });

    test('tries a refused login ever less often, and gets in once it is mended', async () => {
      const proxy = await startProxy(cluster.primary.port);
      const password_file = scratchFile('password', 'wrong');
      const client = connect({ url: url(proxy), password_file });
      for (let probe = 0; probe < 50; probe++) expect(await reasonOf(client.query('SELECT 1'))).toBe('unauthorized');
      expect(proxy.connections()).toBeLessThan(10);
      writeFileSync(password_file, PASSWORD);
      await expect.poll(() => reasonOf(client.query('SELECT 1'))).toBe('answered');
    });

    test("leaves the environment's password for other servers alone", async () => {
      Object.assign(process.env, { PGPASSWORD: PASSWORD, MYSQL_PWD: PASSWORD });
      onStop(() => {
        delete process.env.PGPASSWORD;
        delete process.env.MYSQL_PWD;
      });
      expect(await attempt({ password_file: undefined })).toBe('unauthorized');
    });

    test('keeps its connection through a rejected statement', async () => {
      const client = connect();
      const before = await session(client);
      expect(await reasonOf(client.query('SELECT FROM WHERE'))).toBe('query');
      expect(await reasonOf(client.query(`SELECT * FROM ${sql.either('pg_authid', 'mysql.user')}`))).toBe('denied');
      expect(await session(client)).toBe(before);
    });

    test('refuses a huge reply, with and without TLS, and then goes on', async () => {
      for (const client of [connect(), connect({ url: url(plain), tls: undefined })]) {
        expect(await reasonOf(client.query(`SELECT repeat('x', 3000000) AS big`))).toBe('too_large');
        for (let round = 0; round < 3; round++) {
          expect((await client.query(`SELECT repeat('x', 600000) AS big`))[0].big).toHaveLength(600_000);
        }
      }
    });

    test('close fails what hangs, at any stage, and the next call reconnects', async () => {
      const proxy = await startProxy(cluster.primary.port);
      const client = connect({ url: url(proxy) });
      await client.query('SELECT 1');
      proxy.cut('blackhole');
      for (const connections of [1, 2]) {
        const hung = reasonOf(client.query('SELECT 1'));
        await until(() => proxy.connections() === connections);
        client.close();
        expect(await hung).toBe('reset');
      }
      const loading = reasonOf(client.query('SELECT 1'));
      client.close();
      expect(await loading).toBe('reset');
      proxy.heal();
      expect(await reasonOf(client.query('SELECT 1'))).toBe('answered');
    });

    test('names a closed port, a dropped connection and a missing database', async () => {
      const rude = await listen(createServer((socket) => socket.end().resume()));
      expect(await attempt({ url: url({ port: await freePort() }) })).toBe('refused');
      expect(await attempt({ url: url({ port: rude }) })).toBe('reset');
      expect(await attempt({ url: sql.url(cluster.primary, 'nowhere') })).toBe(sql.either('not_found', 'denied'));
    });

    test('moves to a new connection in time, and keeps the old one while no new one can be had', async () => {
      const password_file = scratchFile('password', PASSWORD);
      const proxy = await startProxy(cluster.primary.port);
      const client = connect({ url: url(proxy), password_file }, 0.3);
      const first = await session(client);
      await expect.poll(() => session(client)).not.toBe(first);
      writeFileSync(password_file, 'wrong');
      const tries = proxy.connections();
      const asked = [];
      await until(async () => asked.push(await reasonOf(session(client))) && proxy.connections() > tries + 2);
      expect(new Set(asked)).toEqual(new Set(['answered']));
      client.close();
    });

    if (sql === MARIADB)
      test('takes a server with the same names and another start for another server', async () => {
        const member = kindOf('election', sql.kind).connect({ name: 'a', url: url(plain), password: PASSWORD });
        const identity = async () => (await member.claim().finally(() => member.close())).identity;
        const original = await identity();
        await until(async () => Number((await plain.query(`SHOW STATUS LIKE 'Uptime'`))[0].Value) > 0);
        expect(await identity()).toBe(original);
        await plain.stop();
        await plain.start();
        expect(await identity()).not.toBe(original);
      });

    if (sql.kind !== 'postgres') return;

    test('insists on channel binding if the URL does, and passes its options on', async () => {
      const query = 'sslmode=require&channel_binding=require&options=-c%20search_path%3Dlocks';
      const bound = { url: withQuery(cluster.primary, query).url };
      expect(await connect(bound).query('SHOW search_path')).toEqual([{ search_path: 'locks' }]);
      // The superuser is trusted, so its login binds nothing.
      expect(await attempt({ username: 'postgres' })).toBe('answered');
      expect(await attempt({ ...bound, username: 'postgres' })).toBe('unauthorized');
    });

    test('a denied position turns off only the position', async () => {
      const member = kindOf('election', sql.kind).connect({ name: 'a', url: url(plain), password: PASSWORD });
      onStop(() => member.close());
      expect((await member.claim()).position).toBeGreaterThan(0);
      await plain.query('REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn FROM PUBLIC');
      await plain.query('ALTER ROLE skewwatch SET default_transaction_read_only = on');
      member.close();
      expect(await member.claim()).toMatchObject({ leader: true, writable: true, position: undefined });
    });
  });
}
