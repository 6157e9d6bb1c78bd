import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, it, vi } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { freePort, listen, scratchFile } from '../rig/processes.ts';
import { startProxy } from '../rig/proxy.ts';
import {
  leastPrivileges,
  membersOf,
  redis,
  startCluster,
  startRedis,
  startReplicated,
  startSentinel,
  valkey,
} from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';
import { exampleStore, watchStore } from '../rig/ttl.ts';

vi.stubEnv('REDIS_PASSWORD', 'secret');
const user = leastPrivileges(['Predicted skew', 'Canaries']);
const config = [user];
const store = (servers, changes = {}) =>
  exampleStore('redis-ttl.yml', { members: membersOf(servers), canary: { ttl: '3s' }, ...changes });
/** Long enough that a fault staged just after its arrival is well before its deadline. */
const LONG = { canary: { ttl: '10s', interval: '2s' } };
const arrival = (watched, member) => watched.expectAbove('arrival_delay_seconds', member, -1);

describeWith([redis, valkey, libfaketime, openssl], 'TTL skew on Redis and Valkey', () => {
  it.concurrent.for([
    ['Redis', redis],
    ['Valkey', valkey],
  ])('reads the token incident as +40 s and -25 s on %s, predicted and then observed', async ([, bundle]) => {
    const [eu, us, ap] = await startReplicated([0, -40, 25], { config, bundle });
    const watched = await watchStore(store({ eu, us, ap }, { canary: { ttl: '30s', interval: '2s' } }), {
      patience: 150_000,
    });
    await watched.expectSkew('us', { predicted: 40, within: 0.01 });
    await watched.expectSkew('ap', { predicted: -25, within: 0.01 });
    await watched.expectSkew('ap', { observed: -25, within: 0.25 });
    us.link.cut();
    await watched.expectSkew('us', { observed: 40, within: 0.25 });
    const violations = (await watched.metrics()).all('skewwatch_ttl_violations_total').filter(({ value }) => value > 0);
    expect(violations.map(({ labels }) => `${labels.member} ${labels.direction}`)).toEqual(['us late', 'ap early']);
  });

  it.concurrent('calls a flush, an eviction and a restart inconclusive', async () => {
    const [eu, us] = await startReplicated([0, 0], { config });
    const watched = await watchStore(store({ eu, us }, LONG));
    await arrival(watched, 'us');
    await eu.command('FLUSHALL');
    await watched.expectInconclusive('us', 'flush');

    await watched.canaries();
    await eu.command('CONFIG', 'SET', 'maxmemory-policy', 'volatile-ttl', 'maxmemory', '1');
    await watched.expectInconclusive('us', 'eviction');
    await eu.command('CONFIG', 'SET', 'maxmemory', '0');

    await watched.expectQuietMove('eu', async () => {
      await eu.stop();
      await startRedis({ port: eu.port, config });
    });
  });

  it.concurrent('proves that a forward step of the primary expired its keys early', async () => {
    const [eu, us] = await startReplicated([0, 0], { config });
    const watched = await watchStore(store({ eu, us }, LONG));
    await arrival(watched, 'us');
    eu.clock.set(3600);
    await watched.expectViolation('eu', 'early');
    await watched.expectViolation('us', 'early');
  });

  it.concurrent('counts a record that comes back when a clock steps backward', async () => {
    const [eu, us] = await startReplicated([0, 4], { config });
    const watched = await watchStore(store({ eu, us }, LONG));
    await watched.canaries(2, ['us']);
    us.link.cut();
    us.clock.set(-30);
    await watched.expectAbove('resurrections_total', 'us', 0);
  });

  it.concurrent('takes a stall of its own for no fault', async () => {
    const [eu, us] = await startReplicated([0, 0], { config });
    const watched = await watchStore(store({ eu, us }));
    await watched.canaries();
    watched.signal('SIGSTOP');
    await eu.until(async () => (await eu.command('DBSIZE')) === 0);
    watched.signal('SIGCONT');
    await watched.expectHealthy();
  });

  it.concurrent('leaves nothing behind after a kill, and touches no other key', async () => {
    const [eu] = await startReplicated([0], { config });
    await eu.command('SET', 'user:1', 'kept');
    const watched = await watchStore(store({ eu }));
    await watched.expectNoLeftovers(async () => (await eu.command('DBSIZE')) - 1);
    expect(await eu.command('GET', 'user:1')).toBe('kept');
    expect(await eu.command('ACL', 'LOG')).toEqual([]);
  });

  it.concurrent('lets two daemons of one host and store name work side by side', async () => {
    const [eu, us] = await startReplicated([0, 0], { config });
    const twins = await Promise.all([watchStore(store({ eu, us })), watchStore(store({ eu, us }))]);
    for (const twin of twins) await twin.expectHealthy();
  });

  it.concurrent('keeps the canaries of unchanged members over a reload', async () => {
    const [eu, us, ap] = await startReplicated([0, -3, 0], { config });
    const watched = await watchStore(store({ eu, us }, LONG));
    await arrival(watched, 'us');
    us.link.cut();
    watched.reload({ ttl: [{ ...watched.config.ttl[0], members: membersOf({ eu, us, ap }) }] });
    await watched.expectSkew('ap', { predicted: 0 });
    // With the link cut, only a canary from before the reload can show this.
    await watched.expectViolation('us', 'late');
    watched.reload(watched.config);
    await watched.until(async () => !(await watched.metrics()).text.includes('"ap"'));
  });

  it.concurrent('follows a Sentinel failover in mid-measurement, with no violation', async () => {
    const primary = await startRedis({ config });
    const replicas = await Promise.all(
      [0.02, -0.02].map((offset) => startRedis({ config, replicaOf: primary, clock: fakeClock(offset) })),
    );
    const sentinel = await startSentinel({ primary, quorum: 1, config: [leastPrivileges(['Sentinel'], 'other')] });
    const watched = await watchStore(
      store(
        {},
        { ...LONG, sentinel: { master_name: 'main', urls: [sentinel.url], username: 'skewwatch', password: 'other' } },
      ),
    );
    const names = replicas.map(({ port }) => `127.0.0.1:${port}`);
    await watched.canaries(1, names);
    await primary.stop();
    const promoted = await watched.until(async () =>
      (await watched.metrics())
        .all('skewwatch_ttl_member_writer')
        .find(({ labels, value }) => value && names.includes(labels.member)),
    );
    await watched.expectInconclusive(promoted.labels.member, 'failover');
    await watched.expectHealthy(names);
  });

  it.concurrent('gives each Cluster shard its own canary and its own reference clock', async () => {
    const node = (offset) => ({
      clock: fakeClock(offset),
      config: [leastPrivileges(['Predicted skew', 'Canaries', 'Cluster TTL'])],
    });
    const [[a1, a2], [b1, b2]] = await startCluster([
      [node(0), node(0)],
      [node(2), node(3.5)],
    ]);
    const watched = await watchStore(
      exampleStore('redis-cluster.yml', { members: membersOf({ a1, a2, b1, b2 }), canary: { ttl: '3s' } }),
    );
    for (const member of ['a1', 'a2', 'b1']) await watched.expectSkew(member, { predicted: 0, observed: 0 });
    await watched.expectSkew('b2', { predicted: -1.5, observed: -1.5 });
    await watched.expectNothingRefused();
  });

  it.concurrent('raises no violation when the slot of its canaries is moved, and measures on', async () => {
    const node = { config: [leastPrivileges(['Predicted skew', 'Canaries', 'Cluster TTL'])] };
    const [[a1, a2], [b1]] = await startCluster([[node, node], [node]]);
    const watched = await watchStore(
      exampleStore('redis-cluster.yml', { members: membersOf({ a1, a2, b1 }), ...LONG }),
    );
    await arrival(watched, 'a2');
    const slot = await a1.command('CLUSTER', 'KEYSLOT', await a1.command('RANDOMKEY'));
    const migrate = async (pattern) => {
      const keys = await a1.command('KEYS', pattern);
      if (keys.length > 0) await a1.command('MIGRATE', '127.0.0.1', b1.port, '', 0, 30_000, 'KEYS', ...keys);
    };
    await b1.command('CLUSTER', 'SETSLOT', slot, 'IMPORTING', a1.id);
    await a1.command('CLUSTER', 'SETSLOT', slot, 'MIGRATING', b1.id);
    // A slot moves key by key, so a canary can leave before its control.
    const tag = /\{\d+\}/.exec((await a1.command('CLUSTER', 'GETKEYSINSLOT', slot, 1))[0])[0];
    await migrate(`*${tag}*-[01]`);
    await watched.expectInconclusive('a2', 'resharding');
    await migrate(`*${tag}*`);
    for (const primary of [b1, a1]) await primary.command('CLUSTER', 'SETSLOT', slot, 'NODE', b1.id);
    await watched.expectHealthy();
  });

  it.concurrent('starts afresh, with no alert, when an endpoint moves to a server with another clock', async () => {
    const [[first], [second]] = await Promise.all([0, 300].map((offset) => startReplicated([offset], { config })));
    const endpoint = await startProxy(first.port);
    const watched = await watchStore(store({ eu: { url: `redis://${endpoint.address}` } }));
    await watched.expectQuietMove('eu', () => endpoint.switchTo(second.port));
    expect(await watched.metric('member_clock_offset_seconds', 'eu')).toBeCloseTo(-300, 0);
  });

  it.concurrent('verifies TLS, and reads the password file again on connect', async () => {
    const ca = certificateAuthority();
    const { cert_file, key_file } = ca.issue();
    const port = await freePort();
    const tlsLines = [
      `tls-port ${port}`,
      `tls-cert-file ${cert_file}`,
      `tls-key-file ${key_file}`,
      `tls-ca-cert-file ${ca.ca_file}`,
    ];
    const server = await startRedis({ config: [user, ...tlsLines] });
    const password_file = scratchFile('password', 'secret\n');
    const url = `rediss://localhost:${port}`;
    const tls = { ca_file: ca.ca_file, ...ca.issue('skewwatch') };
    const members = [
      { name: 'good', url, tls, password_file },
      { name: 'other-ca', url, tls: { ...tls, ca_file: certificateAuthority().ca_file } },
      { name: 'other-name', url, tls: { ...tls, server_name: 'redis.example.net' } },
    ];
    const watched = await watchStore(store({}, { members }), { args: ['--log.level=debug'] });
    await watched.expectHealthy(['good']);
    await watched.expectFailure('other-ca', 'ttl_role', 'tls');
    await watched.expectFailure('other-name', 'ttl_role', 'tls');

    await server.command('ACL', 'SETUSER', 'skewwatch', 'resetpass', '>rotated-secret');
    await server.command('CLIENT', 'KILL', 'USER', 'skewwatch');
    await watched.expectFailure('good', 'ttl_role', 'unauthorized');
    writeFileSync(password_file, 'rotated-secret');
    await watched.expectHealthy(['good']);
    expect(watched.output()).not.toContain('secret');
  });

  it.concurrent.for([
    ['time', 'ttl_clock', { observed: -1.5, within: 0.25 }, 'predicted'],
    ['set', 'ttl_write', { predicted: -1.5 }, 'observed'],
    ['get', 'ttl_read', { predicted: -1.5 }, 'observed'],
    ['del', 'ttl_cleanup', { predicted: -1.5, observed: -1.5 }],
    ['info', undefined, { predicted: -1.5, observed: -1.5 }],
  ])('loses only its own measurement when %s is denied', async ([command, probe, kept, lost]) => {
    const [eu, us] = await startReplicated([0, 1.5], { config: [`${user} -${command}`] });
    const watched = await watchStore(store({ eu, us }));
    if (probe) await watched.expectFailure('eu', probe, 'denied');
    await watched.expectSkew('us', kept);
    if (!lost) return;
    await watched.until(async () => (await watched.metric('blind_seconds', 'us', { measurement: lost })) > 0);
    expect(await watched.metric(`${lost}_skew_seconds`, 'us')).toBeUndefined();
  });

  it.concurrent('names what is wrong with each bad member, and goes on with the good one', async () => {
    const eu = await startRedis({ config });
    const serving = async (onData) => ({
      url: `redis://127.0.0.1:${await listen(createServer((socket) => socket.on('error', () => {}).on('data', () => onData(socket))))}`,
    });
    const bad = {
      timeout: await serving(() => {}),
      malformed: await serving((socket) => socket.write('HTTP/1.1 400 Bad Request\r\n\r\n')),
      too_large: await serving((socket) => socket.write(`$999999999\r\n${'x'.repeat(2_000_000)}`)),
      reset: await serving((socket) => socket.end()),
      refused: { url: `redis://127.0.0.1:${await freePort()}` },
      sentinel: await startSentinel({
        primary: eu,
        config: [leastPrivileges(['Election'])],
      }),
    };
    const watched = await watchStore(store({ ...bad, eu }, { timeout: '2s' }));
    for (const name of Object.keys(bad)) {
      await watched.expectFailure(name, 'ttl_role', name === 'sentinel' ? 'malformed' : name);
      expect(await watched.metric('member_up', name)).toBe(0);
      expect(await watched.metric('predicted_skew_seconds', name)).toBeUndefined();
    }
    await watched.expectHealthy(['eu']);
    expect(await watched.stop('SIGTERM')).toBe(0);
  });
});
