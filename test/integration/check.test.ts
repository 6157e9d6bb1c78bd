import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { createClaim } from '../../src/lib/claim.ts';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { configText, skewwatch, startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { memcached, startMemcached } from '../rig/memcached.ts';
import { freePort, listen, scratchFile } from '../rig/processes.ts';
import { membersOf, redis, startRedis, startSentinel } from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';

const check = (config, ...flags) =>
  skewwatch(['check', `--config.file=${scratchFile('skewwatch.yml', configText(config))}`, ...flags]);

async function checkJson(config, ...flags) {
  const { code, stdout } = await check(config, '--json', ...flags);
  const report = JSON.parse(stdout);
  return { code, report, found: report.findings.filter(({ level }) => level !== 'note').map(({ code }) => code) };
}

const serve = async (handler) => `http://127.0.0.1:${await listen(createServer(handler))}/`;

/** Members a, b and so on, each leading in the given term or, with none, following. */
async function election(...terms) {
  const claims = await Promise.all(terms.map(() => createClaim()));
  for (const [i, term] of terms.entries()) if (term) claims[i].lead({ term });
  const members = await Promise.all(
    claims.map(async ({ handler }, i) => ({ name: 'abc'[i], url: await serve(handler) })),
  );
  return { name: 'billing', kind: 'http', members };
}

describeWith([chrony, libfaketime, memcached, redis], 'skewwatch check', () => {
  test('prints a healthy clock, election and store beside a running daemon, and writes no canary', async () => {
    const [ntp, cache] = await Promise.all([startChronyd(), startMemcached()]);
    const watched = { host: 'db-1', clock: { ntp_servers: [ntp.ntp] }, elections: [await election(7, undefined)] };
    const ttl = [{ name: 'cache', kind: 'memcached', canary: {}, members: [{ name: 'one', url: cache.url }] }];
    const daemon = await startDaemon(watched);
    const { code, stdout } = await check({ ...watched, ttl });
    expect(stdout).toMatch(/^Clock of db-1: offset .* ±.*\n {2}SOURCE +OFFSET +BOUND +STATE\n {2}127.* selected$/m);
    expect(stdout).toMatch(/^ {2}MEMBER {2}CLAIM {5}TERM .*\n {2}a {7}leader {4}7 .*\n {2}b {7}follower {2}- /m);
    expect(stdout).toMatch(/^TTL cache \(memcached\): at most 2 s early or 2 s late.*\n.*\n {2}one .* met$/m);
    expect([code, stdout.trimEnd().split('\n').at(-1)]).toEqual([0, 'Healthy.']);
    expect(await cache.ask('stats')).toContain('STAT cmd_set 0\r');
    await daemon.stop();
  });

  test("prints the daemon's contract where the canary's lifetime decides it", async () => {
    const members = [{ name: 'one', url: await serve((_, response) => response.end('{}')) }];
    const { stdout } = await check({ ttl: [{ name: 'leases', kind: 'etcd', canary: { ttl: '5s' }, members }] });
    expect(stdout).toMatch(/^TTL leases \(etcd\): at most .* or 25 s late/m);
  });

  test('finds a wrong clock and a store that expires early', async () => {
    const [ntp, cache] = await Promise.all([
      startChronyd({ clock: fakeClock(40) }),
      startMemcached({ clock: fakeClock(25) }),
    ]);
    const ttl = [{ name: 'cache', kind: 'memcached', members: [{ name: 'one', url: cache.url }] }];
    const { code, found, report } = await checkJson({ clock: { ntp_servers: [ntp.ntp] }, ttl });
    expect([code, report.verdict, found]).toEqual([1, 'fault', ['offset', 'expires_early']]);
    expect(report.findings[0].message).toMatch(/this host is (39|40).* s behind/);
  });

  test('proves a split brain among members that give no edges, however slow the configured interval', async () => {
    const url = await serve((_, response) => response.end('{"leader": true}'));
    const members = ['a', 'b'].map((name) => ({ name, url: url + name }));
    const { code, found } = await checkJson({
      elections: [{ name: 'billing', kind: 'http', interval: '1h', members }],
    });
    expect([code, found]).toEqual([1, ['multiple_leaders']]);
  });

  test.each([250, 700])('proves a split brain among members that take %d ms, over the interval', async (takes) => {
    const url = await serve((_, response) => setTimeout(() => response.end('{"leader": true}'), takes));
    const members = ['a', 'b'].map((name) => ({ name, url: url + name }));
    const billing = { name: 'billing', kind: 'http', interval: '100ms', members };
    const { code, found } = await checkJson({ elections: [billing] });
    expect([code, found[0]]).toEqual([1, 'multiple_leaders']);
  });

  test.concurrent("outwaits Sentinel's lag to find a stale master", async ({ expect }) => {
    const [named, stray] = await Promise.all([startRedis(), startRedis()]);
    const sentinel = { master_name: 'main', urls: [(await startSentinel({ primary: named })).url] };
    const cache = { name: 'cache', kind: 'redis', expected_members: 1, sentinel, members: membersOf({ stray }) };
    expect(await checkJson({ elections: [cache] })).toMatchObject({ code: 1, found: ['stale_leader'] });
  });

  test.concurrent.for([
    ['renewed', true, 3600, '30s', { code: 0, found: [] }],
    ['abandoned', false, 1, '30s', { code: 1, found: ['no_leader'] }],
    ['neither renewed nor over', false, 3600, '2s', { code: 2 }],
  ])('judges a Lease alone that is %s', async ([, renewed, leaseDurationSeconds, timeout, expected], { expect }) => {
    let reads = 0;
    const url = await serve((request, response) => {
      // An account that may only get this one Lease.
      if (!request.url.endsWith('/leases/l')) return response.writeHead(403).end();
      const metadata = { namespace: 'n', name: 'l', resourceVersion: String(renewed ? ++reads : 1) };
      const spec = { holderIdentity: 'a', leaseDurationSeconds, renewTime: metadata.resourceVersion };
      response.end(JSON.stringify({ kind: 'Lease', metadata, spec }));
    });
    const alone = { name: 'e', kind: 'kubernetes', namespace: 'n', lease: 'l', api: { url }, expected_members: 0 };
    expect(await checkJson({ elections: [alone] }, `--timeout=${timeout}`)).toMatchObject(expected);
  });

  test('waits out a handover in progress', async () => {
    let asked = 0;
    const billing = await election(undefined);
    billing.members.push({ name: 'b', url: await serve((_, response) => response.end(`{"leader": ${++asked > 2}}`)) });
    expect(await checkJson({ elections: [billing] })).toMatchObject({ code: 0, found: [] });
  });

  test('cannot tell while a member is unseen, says what to do, and shows no secret', async () => {
    const billing = await election(7);
    const echo = await serve((request, response) => response.writeHead(401).end(request.headers.authorization));
    billing.members.push(
      { name: 'b', url: `http://user:hunter2@127.0.0.1:${await freePort()}/?key=hunter2` },
      { name: 'c', url: echo, bearer_token: 'hunter2' },
    );
    const [text, json] = await Promise.all([
      check({ elections: [billing] }),
      check({ elections: [billing] }, '--json'),
    ]);
    expect(text.stdout).toMatch(/UNKNOWN +claim billing\/b +nothing listens there; check the address/);
    expect(text.stdout).toMatch(/UNKNOWN +claim billing\/c +.*check the credentials/);
    expect([text.code, json.code]).toEqual([2, 2]);
    expect(text.output + json.output).not.toContain('hunter2');
  });

  test('--timeout ends the wait for a hung member', async () => {
    const members = [{ name: 'a', url: await serve(() => {}) }];
    const hung = { name: 'billing', kind: 'http', timeout: '1h', expected_members: 1, members };
    expect(await checkJson({ elections: [hung] }, '--timeout=300ms')).toMatchObject({ code: 2, found: ['pending'] });
  });

  test.each([
    ['nothing to measure', {}, [], 'nothing could be measured'],
    ['a config error', { electons: [] }, [], 'did you mean "elections"'],
    ['an unknown flag', {}, ['--jsn'], 'unknown option'],
    ['a bad timeout', {}, ['--timeout=5'], 'expected a duration'],
  ])('exits 2 on %s', async (_, config, flags, message) => {
    expect(await check(config, ...flags)).toMatchObject({ code: 2, output: expect.stringContaining(message) });
  });
});
