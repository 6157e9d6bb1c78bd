import { readdirSync } from 'node:fs';
import { get } from 'node:http';
import { hostname } from 'node:os';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { scriptedHost } from '../rig/journals.ts';
import { startMember } from '../rig/members.ts';
import { scratchFile, stopAll } from '../rig/processes.ts';
import { election, playOverlap } from '../rig/review.ts';

let [daemon, a, b] = [];
beforeAll(async () => {
  [a, b] = await Promise.all([startMember('a'), startMember('b')]);
  const args = ['--web.external-url=https://ops.example.net/ops/skew'];
  daemon = await startDaemon({ elections: [election('billing', a, b)] }, { args });
});
afterAll(stopAll);

/** Asks a daemon on loopback, as a client that knows it by another name would. */
const askAs = ({ port }, host, path = '/api/v1/status') =>
  new Promise((resolve, reject) =>
    get({ host: '127.0.0.1', port, path, headers: { host } }, async (response) =>
      resolve({ status: response.statusCode, body: await text(response) }),
    ).on('error', reject),
  );

test("an overlap's series links to it on the page", async () => {
  await playOverlap(a, b);
  const series = async () => (await daemon.metrics()).all('skewwatch_overlap_age_seconds');
  await expect.poll(series).toHaveLength(1);
  const [{ labels }] = await series();
  expect(labels.url).toBe(`https://ops.example.net/ops/skew/#overlap=${labels.overlap}`);
});

test('every runbook is served as a web page, and so is each page that it links to', async () => {
  const linked = new Set();
  for (const file of readdirSync('docs/runbooks')) {
    const url = `${daemon.url}/runbooks/${file}`;
    const page = await (await fetch(url)).text();
    expect(page).toMatch(/<h1 id="[^"]+">/);
    for (const [, href] of page.matchAll(/<a href="([^"#:]+)["#]/g)) linked.add(new URL(href, url).href);
  }
  expect(linked.size).toBeGreaterThan(10);
  for (const url of linked) expect([url, (await fetch(url, { method: 'HEAD' })).status]).toEqual([url, 200]);
});

test.each(['/runbooks/Nothing.md', '/../README.md', '/runbooks/%2e%2e/%2e%2e/README.md'])(
  '%s is not in the docs',
  async (path) => expect((await askAs(daemon, 'localhost', path)).status).toBe(404),
);

test.each(['127.0.0.1:1', '[::1]:1', 'localhost', 'LOCALHOST.:1', 'skew.localhost', hostname(), 'ops.example.net'])(
  'on loopback it answers to %s',
  async (host) => expect((await askAs(daemon, host)).status).toBe(200),
);

test.each(['other.example', 'localhost.other.example', `${hostname()}.other.example`, '127.0.0.1.other.example'])(
  'on loopback it refuses %s, and says what to set',
  async (host) =>
    expect(await askAs(daemon, host)).toEqual({ status: 403, body: expect.stringContaining('--web.external-url') }),
);

test('a web config with neither a login nor TLS lets in no other name', async () => {
  const file = scratchFile('web.yml', 'http_server_config: { headers: { X-Frame-Options: deny } }');
  const open = await startDaemon({}, { args: [`--web.config.file=${file}`] });
  const replies = await Promise.all(['localhost', 'other.example'].map((host) => askAs(open, host)));
  expect(replies.map(({ status }) => status)).toEqual([200, 403]);
});

test('an external URL with a password is refused, and not repeated', async () => {
  const { code, output } = await skewwatch(['--config.check', '--web.external-url=https://me:secret@ops.example.net']);
  expect(code).not.toBe(0);
  expect(output).toContain('--web.external-url: expected');
  expect(output).not.toContain('secret');
});

test.each(['/ops/skew', '/ops/skew/', '/ops/skew/runbooks/NoLeader.md', '/ops/skew/metrics', '//api/v1/status'])(
  'a proxy may ask for %s',
  async (path) => expect((await askAs(daemon, 'localhost', path)).status).toBe(200),
);

test.each(['gzip', 'identity'])(
  'a long reply is whole as %s, also after a client has left halfway',
  async (encoding) => {
    const host = scriptedHost('observer').start(0);
    for (let second = 1; second <= 1000; second++) host.add(second, { type: 'stall', size: 0.3 });
    const { url } = await startDaemon({ host: 'observer' }, { storage: host.write() });
    const ask = () => fetch(`${url}/api/v1/events?after=0&limit=401`, { headers: { 'accept-encoding': encoding } });
    await (await ask()).body.cancel();
    const response = await ask();
    const { records, ...rest } = await response.json();
    expect([response.headers.get('content-encoding') ?? 'identity', rest]).toEqual([encoding, { more: true }]);
    expect(records.map(({ seq }) => seq)).toEqual(Array.from({ length: 401 }, (_, index) => index + 1));
  },
);

test('the daemon goes on answering when nothing reads its log any more', async () => {
  const orphan = await startDaemon();
  orphan.child.stderr.destroy();
  orphan.reload('elections: 5');
  await expect.poll(() => orphan.value('skewwatch_config_last_reload_successful')).toBe(0);
  expect(await orphan.stop('SIGTERM')).toBe(0);
});
