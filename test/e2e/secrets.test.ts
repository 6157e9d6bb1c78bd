import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { UserError } from '../../src/core/user-error.ts';
import { kinds } from '../../src/systems/table.ts';
import { checkWebConfig } from '../../src/web/server.ts';
import { blabbingServers } from '../rig/blabbing-servers.ts';
import { configText, skewwatch, startDaemon } from '../rig/daemon.ts';
import { otlpReceiver } from '../rig/otlp-receiver.ts';
import { freePort, scratchFile, scratchFolder, stopAll, until } from '../rig/processes.ts';

// Capital letters alone, so that it can pass for a name, a header or an error code.
const MARKER = 'XYZZYPLUGHMARKER';

/** The marker in any case, in hex, and within base64 at each of its three alignments. */
const FORMS = [
  MARKER.slice(0, 8),
  Buffer.from(MARKER).toString('hex'),
  ...[0, 1, 2].map((skip) => btoa(MARKER.slice(skip, skip + 12))),
];
const leaksIn = (text) => text.match(new RegExp(`.{0,120}(${FORMS.join('|')}).{0,40}`, 'gi')) ?? [];

/** What a kind needs besides an address. */
const lease = { namespace: 'default', lease: 'lock' };
const REQUIRED = {
  'election metric': () => ({ metric: 'leader' }),
  'election kubernetes': (target) => ({ ...lease, api: target }),
  'store etcd': () => ({ election: 'lock' }),
  'store kubernetes': () => lease,
  'store mysql': () => ({ query: 'SELECT 1 AS holder' }),
  'store postgres': () => ({ query: 'SELECT 1 AS holder' }),
  'store redis': () => ({ key: 'lock' }),
  'ttl http': (target) => ({ issuer: { ...target, form: { client_secret: MARKER } } }),
};

/** Every kind against every fault. From one fault to the next, the secrets are given in another way. */
function everyKind(servers) {
  const file = scratchFile('secret', `${MARKER}\n`);
  const ways = [
    {},
    { password: MARKER },
    { password_file: file, bearer_token_file: file },
    { password_env: 'MARKED', bearer_token_env: 'MARKED' },
    { bearer_token: MARKER },
  ];
  const tls = { ca_file: file, cert_file: file, key_file: file };
  const config = { elections: [], ttl: [] };
  const schemesOf = new Map([...kinds('election'), ...kinds('ttl')].map(([kind, { schemes }]) => [kind, schemes]));

  for (const offer of ['election', 'store', 'ttl']) {
    for (const [kind] of kinds(offer)) {
      const [plain, ...others] = schemesOf.get(kind);
      const cases = [
        ...servers.faults.map((fault, index) => [fault, fault, plain, ways[index % ways.length]]),
        ['unsendable', 'reject', plain, { password: `${MARKER}\0\n`, bearer_token: `${MARKER}\n€${MARKER}` }],
        ['bad-key', 'echo', others.find((scheme) => scheme === 'tls' || scheme === `${plain}s`) ?? plain, { tls }],
      ];
      for (const [label, fault, scheme, access] of cases) {
        const query = plain === 'http' ? `/?token=${MARKER}` : '';
        const url = `${scheme}://${MARKER}:${MARKER}@127.0.0.1:${servers.portFor(fault, plain)}${query}`;
        const target = { url, ...access };
        const own = { kind, ...REQUIRED[`${offer} ${kind}`]?.(target) };
        const shared = { name: `${offer}-${kind}-${label}`, interval: '5s', timeout: '1s' };
        const members = [{ name: 'a', ...target }];
        if (offer === 'ttl') config.ttl.push({ ...shared, ...own, canary: {}, members });
        else if (offer === 'store') config.elections.push({ ...shared, kind: 'http', store: { ...own, ...target } });
        else config.elections.push({ ...shared, ...own, members });
      }
    }
  }
  for (const fault of servers.faults) {
    const urls = [`redis://a:${MARKER}@127.0.0.1:${servers.portFor(fault, 'redis')}`];
    const sentinel = { master_name: 'main', urls, password: MARKER };
    config.elections.push({ name: `sentinel-${fault}`, kind: 'redis', timeout: '1s', sentinel });
  }
  return config;
}

afterEach(stopAll);

test('the search finds the marker in a login and in a lower-cased host', () => {
  for (const user of ['a', 'ab', 'abc']) expect(leaksIn(btoa(`${user}:${MARKER}`))).toHaveLength(1);
  expect(leaksIn(new URL(`http://${MARKER}`).host)).toHaveLength(1);
});

test('no kind lets a secret out, however its server fails', async () => {
  const servers = await blabbingServers(MARKER);
  const config = everyKind(servers);
  const receiver = await otlpReceiver();
  receiver.answer = (response, { headers }) => response.writeHead(400, headers.secret).end(JSON.stringify(headers));
  const env = {
    MARKED: MARKER,
    OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url.replace('//', `//user:${MARKER}@`),
    OTEL_EXPORTER_OTLP_HEADERS: `secret=${MARKER}`,
    OTEL_LOG_LEVEL: 'all',
  };
  const daemon = await startDaemon(config, { env, args: ['--log.level=debug'] });
  const get = (path) => daemon.until(async () => (await fetch(daemon.url + path)).text());
  const notYetFailed = async () => {
    const failed = JSON.parse(await get('/api/v1/status')).probes.filter((probe) => probe.failure);
    return [...config.elections, ...config.ttl]
      .map(({ name }) => name)
      .filter((name) => !failed.some(({ target }) => target.split('/')[0] === name));
  };
  await expect.poll(notYetFailed, { interval: 500 }).toEqual([]);
  await daemon.until(() => daemon.output().includes('OTLP push failed'));
  expect(servers.heard()).toContain(btoa(`${MARKER}:${MARKER}`));

  const outputs = {};
  for (const path of ['/metrics', '/', '/api/v1/status', '/api/v1/events?unsaved=true'])
    outputs[path] = await get(path);
  const check = (...flags) =>
    skewwatch(['check', `--config.file=${daemon.configFile}`, '--timeout=3s', ...flags], { env });
  for (const [index, { stdout, output }] of (await Promise.all([check(), check('--json')])).entries()) {
    expect(stdout).toContain('election-http-reject');
    outputs[`check ${index}`] = output;
  }
  const rejecting = `http://user:${MARKER}@127.0.0.1:${servers.portFor('reject', 'http')}/?token=${MARKER}`;
  const report = await skewwatch(['report', daemon.url.replace('//', `//user:${MARKER}@`), rejecting, '--format=json']);
  expect(report.stdout).toContain('election-http-reject');
  outputs.report = report.output;
  outputs['report --prometheus'] = (await skewwatch(['report', `--prometheus=${rejecting}`])).output;

  // The second is valid YAML, which the parser itself would warn of.
  for (const [index, value] of [`"${MARKER}`, `{{ ${MARKER} }} }]`].entries()) {
    daemon.reload(`elections: [{ password: ${value}`);
    await daemon.until(() => daemon.output().split('the old config keeps running').length > index + 1);
  }
  expect(await daemon.stop('SIGTERM')).toBe(0);
  outputs.log = daemon.output();
  outputs.otlp = receiver.pushes.map((push) => push.body).join();
  const files = readdirSync(daemon.storage, { withFileTypes: true }).filter((entry) => entry.isFile());
  outputs.journal = files.map(({ name }) => readFileSync(join(daemon.storage, name))).join();
  expect(outputs.journal).toContain('election-http-reject');
  for (const [place, text] of Object.entries(outputs)) expect.soft(leaksIn(text), place).toEqual([]);
});

async function expectQuietRefusal(load, text) {
  const error = await load(scratchFile('config.yml', text)).catch((thrown) => thrown);
  expect.soft(error, text).toBeInstanceOf(UserError);
  expect.soft(leaksIn(String(error?.stack)), text).toEqual([]);
}

test('a mistake in the config does not repeat the secret', async () => {
  const member = (line) =>
    `elections:\n  - name: e\n    kind: http\n    members:\n      - name: a\n        url: http://127.0.0.1:1\n        ${line}\n`;
  const withUrl = (url) => configText({ elections: [{ name: 'e', kind: 'http', members: [{ name: 'a', url }] }] });
  const kubeconfig = (text) =>
    configText({
      elections: [{ name: 'e', kind: 'kubernetes', ...lease, api: { kubeconfig_file: scratchFile('k', text) } }],
    });
  const mistakes = [
    ...['"', "'", '*', '!', '@', '[', '{', '|', '%', '`', '"\\q', 'a: '].map((start) => `password: ${start}${MARKER}`),
    `password:${MARKER}`,
    `password=${MARKER}: x`,
    `pasword: ${MARKER}`,
    `password: [${MARKER}]`,
    `password: { ${MARKER}: 1 }`,
    `password: x\n        password: ${MARKER}`,
    `password: ${MARKER}\n        password_env: ${MARKER}`,
    `password_file: ${MARKER}`,
    `bearer_token_env: ${MARKER}`,
    `tls: { cert_file: ${MARKER}, key_file: ${MARKER} }`,
    `tls: ${MARKER}`,
  ].map(member);
  mistakes.push(
    // In a flow mapping, the rest of a password after a comma becomes a key.
    `elections: [{ name: e, kind: http, members: [{ name: a, url: "http://127.0.0.1:1", password: x,${MARKER} }] }]`,
    ...[`ftp://a:${MARKER}@b`, `http://a:${MARKER}%@b`, `http://a:${MARKER}/x@b`, `a:${MARKER}@b`].map(withUrl),
    ...[`users: [{ user: { token: "${MARKER}`, `users: ${MARKER}`, MARKER].map(kubeconfig),
    configText({ clock: { daemon: `chrony://a:${MARKER}@b:x` } }),
    configText({ clock: { ntp_servers: [`a:${MARKER}@b:x`] } }),
    MARKER,
  );
  for (const text of mistakes) await expectQuietRefusal(loadConfig, text);
});

test('a mistake in the web config does not repeat the secret', async () => {
  const mistakes = [
    stringify({ basic_auth_users: { alice: MARKER } }),
    stringify({ basic_auth_users: [`alice:${MARKER}`] }),
    stringify({ tls_server_config: { cert: MARKER, key: MARKER } }),
    stringify({ tls_server_config: { cert_file: MARKER, key_file: MARKER } }),
    `basic_auth_users: { alice:${MARKER} }`,
  ];
  for (const text of mistakes) await expectQuietRefusal(checkWebConfig, text);
});

test('an OTLP header that cannot be sent is not repeated', async () => {
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}`,
    OTEL_EXPORTER_OTLP_HEADERS: `secret=${MARKER}%0A`,
    OTEL_LOG_LEVEL: 'all',
  };
  const daemon = await startDaemon({}, { env, args: ['--log.level=debug'] });
  await until(() => daemon.output().includes('code=ERR_INVALID_CHAR'));
  const flags = [
    `--config.file=${daemon.configFile}`,
    '--web.listen-address=127.0.0.1:0',
    `--storage.path=${scratchFolder()}`,
  ];
  const grpc = await skewwatch(flags, { env: { ...env, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' } });
  expect(grpc).toMatchObject({ code: 2, output: expect.stringContaining('expected headers as name=value') });
  expect(leaksIn(daemon.output() + grpc.output)).toEqual([]);
});
