import { once } from 'node:events';
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { hashSync } from 'bcryptjs';
import { Agent, request } from 'undici';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readWebConfig } from '../../src/web/auth/web-config.ts';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { onStop, scratchFile, stopAll } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const ROUTES = ['/metrics', '/-/healthy', '/-/ready', '/api/v1/status', '/api/v1/events', '/', '/nowhere'];
const VERIFY = 'RequireAndVerifyClientCert';
const hash = (password) => hashSync(password, 4);
const login = (user, password) => ({ authorization: `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}` });

async function guardedDaemon(webConfig) {
  const file = scratchFile('web.yml', stringify(webConfig));
  const daemon = await startDaemon({}, { args: [`--web.config.file=${file}`] });
  const origin = `${webConfig.tls_server_config ? 'https' : 'http'}://${daemon.address}`;
  /** A client with connections of its own. It resolves to the status, or to 'failed' where TLS turned it away. */
  function client({ ca_file = '', cert_file = '', key_file = '', ...tls } = {}) {
    const [ca, cert, key] = [ca_file, cert_file, key_file].map((path) => (path ? readFileSync(path) : undefined));
    const dispatcher = new Agent({ connect: { ca, cert, key, ...tls } });
    onStop(() => dispatcher.destroy());
    return (headers = {}, path = '/metrics') =>
      request(origin + path, { dispatcher, headers }).then(
        ({ statusCode, body }) => body.dump().then(() => statusCode),
        () => 'failed',
      );
  }
  return { ...daemon, file, client, rewrite: (next) => writeFileSync(file, stringify(next)) };
}

describeWith([openssl, prometheus], '--web.config.file', () => {
  let ca;
  beforeEach(() => {
    ca = certificateAuthority();
  });
  afterEach(stopAll);

  test('basic auth guards every route, and only the right password of a known user passes', async () => {
    const stored = hash('pä:ss').replace('$2b$', '$2y$');
    const daemon = await guardedDaemon({
      basic_auth_users: { alice: stored, bob: hash('other') },
      http_server_config: { headers: { 'X-Frame-Options': 'deny' } },
    });
    const get = daemon.client();
    for (const route of ROUTES) expect(await get({}, route), route).toBe(401);
    expect(await get(login('alice', 'pä:ss'))).toBe(200);
    const wrong = [
      login('alice', 'other'),
      login('alice', ''),
      login('alice', stored),
      login('bob', 'pä:ss'),
      login('nobody', 'pä:ss'),
      login('constructor', 'pä:ss'),
      login(`alice${stored}`, 'pä:ss'),
      { authorization: 'Basic !' },
      { authorization: 'Bearer x' },
    ];
    for (const headers of [...wrong, ...wrong]) expect(await get(headers)).toBe(401);
    const { headers } = await fetch(daemon.url);
    expect(headers.get('www-authenticate')).toMatch(/^Basic /);
    expect(headers.get('x-frame-options')).toBe('deny');
  });

  test('a changed password takes effect, and a broken, emptied or missing file shuts the door', async () => {
    const daemon = await guardedDaemon({ basic_auth_users: { alice: hash('old') } });
    const get = daemon.client();
    expect(await get(login('alice', 'old'))).toBe(200);
    const mended = { basic_auth_users: { alice: hash('new') } };
    for (const damage of [
      () => writeFileSync(daemon.file, 'basic_auth_users:\n'),
      () => writeFileSync(daemon.file, ''),
      () => rmSync(daemon.file),
    ]) {
      damage();
      await expect.poll(() => get()).toBe(500);
      daemon.rewrite(mended);
      await expect.poll(() => get(login('alice', 'new'))).toBe(200);
    }
    expect(await get(login('alice', 'old'))).toBe(401);
  });

  test('while wrong passwords wait for bcrypt, a known login is served and the excess is refused', async () => {
    // Cost 16: seconds for each check.
    const slow = hash('x').replace('$04$', '$16$');
    const daemon = await guardedDaemon({ basic_auth_users: { scraper: hash('right'), slow } });
    const get = daemon.client();
    expect(await get(login('scraper', 'right'))).toBe(200);
    const statuses = [];
    for (let i = 0; i < 20; i++) void get(login('slow', `guess-${i}`)).then((status) => statuses.push(status));
    await expect.poll(() => statuses.length).toBeGreaterThanOrEqual(16);
    expect(await get(login('scraper', 'right'))).toBe(200);
    expect(statuses).toEqual(Array(16).fill(429));
    expect(await daemon.stop('SIGTERM')).toBe(0);
  });

  test('a rotated certificate is picked up, and a file cut short does not end basic auth', async () => {
    const tls_server_config = { ...ca.issue(), min_version: 'TLS13' };
    const daemon = await guardedDaemon({ tls_server_config, basic_auth_users: { alice: hash('x') } });
    expect(daemon.output()).toContain(`https://${daemon.address}`);
    expect(await daemon.client(ca)(login('alice', 'x'))).toBe(200);
    expect(await daemon.client({ ...ca, maxVersion: 'TLSv1.2' })()).toBe('failed');
    await expect(fetch(daemon.url)).rejects.toThrow();

    const next = certificateAuthority();
    for (const [key, file] of Object.entries(next.issue())) copyFileSync(file, tls_server_config[key]);
    await expect.poll(() => daemon.client(next)(login('alice', 'x'))).toBe(200);

    daemon.rewrite({ tls_server_config });
    await expect.poll(daemon.output).toContain('turning basic auth off needs a restart');
    expect(await daemon.client(next)()).toBe(500);
  });

  test('only a certificate of the client CA with an allowed name passes, and a new CA ends the old', async () => {
    const clients = certificateAuthority();
    const allowed = { DNS: 'prometheus', URI: 'spiffe://example.net/prometheus', IP: '2001:db8::1', email: 'a@b.test' };
    const tls_server_config = {
      ...ca.issue(),
      client_auth_type: VERIFY,
      client_ca_file: clients.ca_file,
      client_allowed_sans: Object.values(allowed),
    };
    const daemon = await guardedDaemon({ tls_server_config });
    const holding = (issuer, names) => daemon.client({ ...ca, ...issuer.issue('prometheus', names) });
    expect(await daemon.client(ca)()).toBe('failed');
    expect(await holding(ca, 'DNS:prometheus')()).toBe('failed');
    expect(await holding(clients, 'DNS:prometheus.other')()).toBe(403);
    for (const [kind, name] of Object.entries(allowed)) expect(await holding(clients, `${kind}:${name}`)()).toBe(200);

    const connected = holding(clients, 'DNS:other,DNS:prometheus');
    for (const route of ROUTES.slice(0, 3)) expect(await connected({}, route)).toBe(200);
    const beforeHandshake = connect(daemon.port, '127.0.0.1').on('error', () => {});
    await once(beforeHandshake, 'connect');
    copyFileSync(ca.ca_file, clients.ca_file);
    await expect.poll(() => holding(ca, 'DNS:prometheus')()).toBe(200);
    expect(await connected()).toBe('failed');
    await expect.poll(() => beforeHandshake.closed, { timeout: 3000 }).toBe(true);

    daemon.rewrite({ tls_server_config: { ...tls_server_config, client_allowed_sans: undefined } });
    await expect.poll(daemon.output).toContain('removing client_allowed_sans needs a restart');
    expect(await holding(ca, 'DNS:other')()).toBe(500);
  });

  test.each([
    ['RequestClientCert', [200, 200, 200]],
    ['RequireAnyClientCert', [403, 200, 200]],
    ['VerifyClientCertIfGiven', [200, 403, 200]],
  ])("%s answers no certificate, a stranger's and the CA's with %j, and warns", async (client_auth_type, statuses) => {
    const daemon = await guardedDaemon({
      tls_server_config: { ...ca.issue(), client_auth_type, client_ca_file: ca.ca_file },
    });
    const held = [{}, certificateAuthority().issue(), ca.issue()];
    expect(await Promise.all(held.map((pair) => daemon.client({ ...ca, ...pair })()))).toEqual(statuses);
    expect(daemon.output()).toContain('lets anyone in');
  });

  test('honours cipher suites, curves, a rate limit and a number as a header', async () => {
    const daemon = await guardedDaemon({
      tls_server_config: {
        ...ca.issue(),
        min_version: 'TLS10',
        cipher_suites: ['ECDSA', 'RSA'].map((key) => `TLS_ECDHE_${key}_WITH_CHACHA20_POLY1305_SHA256`),
        curve_preferences: ['CurveP384', 'CurveP256'],
      },
      http_server_config: { http2: true, headers: { 'X-XSS-Protection': 1, 'X-Frame-Options': '' } },
      rate_limit: { interval: '1h', burst: 2 },
    });
    const socket = connectTls({
      host: '127.0.0.1',
      port: daemon.port,
      ca: readFileSync(ca.ca_file),
      maxVersion: 'TLSv1.2',
    });
    await once(socket, 'secureConnect');
    expect(socket.getCipher().standardName).toContain('CHACHA20');
    socket.write('GET /-/healthy HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n');
    const reply = (await socket.toArray()).join('');
    expect(reply).toContain('X-XSS-Protection: 1\r\n');
    expect(reply).not.toContain('X-Frame-Options');
    expect(await daemon.client({ ...ca, ecdhCurve: 'X25519' })()).toBe('failed');
    const get = daemon.client({ ...ca, minVersion: 'TLSv1.3' });
    expect([await get(), await get()]).toEqual([200, 429]);
  });

  test('loads what the exporter-toolkit loads', () => {
    const tls = (keys) => stringify({ tls_server_config: { ...ca.issue(), ...keys } });
    const suites = ['ECDHE_ECDSA', 'ECDHE_RSA', 'RSA'].flatMap((keys) =>
      ['128_GCM_SHA256', '256_GCM_SHA384', '128_CBC_SHA', '256_CBC_SHA'].map((aes) => `TLS_${keys}_WITH_AES_${aes}`),
    );
    const open = [
      '',
      '{}',
      '# nothing yet\n',
      'tls_server_config: {}\nbasic_auth_users: {}',
      'rate_limit: { interval: 0 }',
    ];
    for (const text of open)
      expect(readWebConfig(scratchFile('web.yml', text))).toEqual({ headers: [], users: new Map() });
    for (const text of [
      tls({ client_auth_type: 'VerifyClientCertIfGiven' }),
      tls({
        cipher_suites: [...suites, 'TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256', 'TLS_AES_128_GCM_SHA256'],
        prefer_server_cipher_suites: false,
      }),
      tls({ cipher_suites: ['TLS_AES_128_GCM_SHA256'] }),
      tls({ curve_preferences: ['CurveP256', 'CurveP384', 'CurveP521', 'X25519', 'X25519MLKEM768'] }),
      tls({}) + stringify({ basic_auth_users: { bob: hash('x').replace('$04$', '$18$') } }),
    ])
      expect(readWebConfig(scratchFile('web.yml', text)).tls).toBeDefined();
  });

  test('Prometheus scrapes through TLS, a client certificate and basic auth', async () => {
    const [cert, key] = Object.values(ca.issue()).map((file) => readFileSync(file, 'utf8'));
    const daemon = await guardedDaemon({
      tls_server_config: { cert, key, client_auth_type: VERIFY, client_ca_file: ca.ca_file },
      basic_auth_users: { prometheus: hash('secret') },
    });
    const job = {
      job_name: 'skewwatch',
      scheme: 'https',
      tls_config: { ca_file: ca.ca_file, ...ca.issue() },
      basic_auth: { username: 'prometheus', password: 'secret' },
      static_configs: [{ targets: [daemon.address] }],
    };
    const server = await startPrometheus({ targets: [daemon], rules: [], config: { scrape_configs: [job] } });
    await expect.poll(() => server.query('skewwatch_build_info')).toHaveLength(1);
  });

  test('a mistake is refused with its line and key', async () => {
    const pair = ca.issue();
    const tls = (keys) => ({ tls_server_config: { ...pair, ...keys } });
    const mistakes = [
      [{ basic_auth_user: { a: hash('x') } }, ':1: basic_auth_user: unknown key; did you mean "basic_auth_users"?'],
      [{ basic_auth_users: { a: 'plain' } }, ':2: basic_auth_users.a: expected a bcrypt hash'],
      [{ ...tls({}), basic_auth_users: null }, ':4: basic_auth_users: expected a mapping'],
      [{ tls_server_config: null, basic_auth_users: { a: hash('x') } }, ':1: tls_server_config: expected a mapping'],
      [{ ...tls({}), rate_limit: { interval: '1s' } }, 'rate_limit.burst: expected at least 1'],
      [{ ...tls({}), http_server_config: { headers: { 'X-Frame-Options': 'a\nb' } } }, 'expected one line'],
      [tls({ cipher_suites: ['x'] }), ':5: tls_server_config.cipher_suites[0]: expected a cipher suite'],
      [tls({ curve_preferences: ['CurveP257'] }), 'curve_preferences[0]: expected one of'],
      [tls({ max_version: 'TLS11' }), 'max_version: expected TLS12 or TLS13'],
      [tls({ min_version: 'TLS13', max_version: 'TLS12' }), 'max_version: expected no less'],
      [tls({ key_file: undefined }), 'key_file: missing'],
      [tls({ key_file: 'absent.key' }), 'key_file: cannot be read (ENOENT)'],
      [tls({ key_file: ca.issue().key_file }), "key_file: expected the certificate's own private key"],
      [tls({ key_file: scratchFile('empty', '') }), "key_file: expected the certificate's own private key"],
      [tls({ cert_file: pair.key_file }), 'cert_file: expected a certificate'],
      [tls({ cert: 'x' }), 'expected cert or cert_file, not both'],
      [tls({ client_ca_file: ca.ca_file }), `client_auth_type: expected ${VERIFY}`],
      [tls({ client_allowed_sans: ['a'] }), `client_auth_type: expected ${VERIFY}`],
      [tls({ client_auth_type: 'RequireAnyClientCert', client_allowed_sans: ['a'] }), `expected ${VERIFY}`],
      [tls({ client_auth_type: VERIFY }), 'client_ca_file: missing'],
      [tls({ client_auth_type: VERIFY, client_ca_file: scratchFile('empty', '') }), 'expected a certificate'],
    ];
    for (const [config, message] of mistakes)
      expect(() => readWebConfig(scratchFile('web.yml', stringify(config)))).toThrow(message);

    const run = await skewwatch(['--config.check', `--web.config.file=${scratchFile('web.yml', '[]')}`]);
    expect(run).toMatchObject({ code: 2, output: expect.stringContaining('web.yml:1: expected') });
  });
});
