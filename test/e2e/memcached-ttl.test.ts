import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { MemcachedClient, readStats, setCommand } from '../../src/systems/memcached/client.ts';
import { memcachedTtl } from '../../src/systems/memcached/ttl.ts';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { memcached, startMemcached } from '../rig/memcached.ts';
import { listen, scratchFile } from '../rig/processes.ts';
import { startProxy } from '../rig/proxy.ts';
import { describeWith } from '../rig/suite.ts';
import { exampleStore, watchStore } from '../rig/ttl.ts';

const watch = (servers, changes = {}) =>
  watchStore(
    exampleStore('memcached-ttl.yml', {
      canary: { ttl: '5s', interval: '1s' },
      members: Object.entries(servers).map(([name, { url }]) => ({ name, url })),
      ...changes,
    }),
  );

/** Repeats a disturbance until the wait for its effect is over. */
async function during(waiting, disturb) {
  let over = false;
  const waited = waiting.finally(() => {
    over = true;
  });
  while (!over) await Promise.all([disturb(), new Promise((resolve) => setTimeout(resolve, 500))]);
  await waited;
}

describeWith([memcached, libfaketime, openssl], 'memcached as a TTL store', () => {
  test.concurrent('healthy servers meet the default contract, and a kill -9 leaves nothing behind', async () => {
    const [a, b] = await Promise.all([startMemcached(), startMemcached({ clock: fakeClock(0.05) })]);
    const store = await watch({ a, b });
    await store.expectHealthy();
    await store.expectNothingRefused();
    await store.stop('SIGKILL');
    expect(await a.ask('stats')).not.toContain('STAT curr_items 0\r');
    await a.until(async () => (await a.ask('stats')).includes('STAT curr_items 0\r'));
  });

  test.concurrent("a private clock stays wrong after its host's is mended, and absolute lifetimes show it", async () => {
    const clocks = [fakeClock(-6), fakeClock(25)];
    const [behind, ahead] = await Promise.all(clocks.map((clock) => startMemcached({ clock })));
    for (const clock of clocks) clock.set(0);
    const store = await watch({ behind, ahead });
    await store.expectSkew('ahead', { predicted: -25, within: 2 });
    await store.expectViolation('ahead', 'early');
    await store.expectSkew('behind', { predicted: 6, observed: 6, within: 2 });
    await store.expectViolation('behind', 'late');
    await store.stop();
  });

  test.concurrent('a flush and an eviction are inconclusive', async () => {
    const [flushed, full] = await Promise.all([
      startMemcached(),
      startMemcached({ args: ['-m', '2', '-o', 'no_lru_maintainer,no_slab_reassign'] }),
    ]);
    const store = await watch({ flushed, full }, { canary: { ttl: '20s', interval: '2s' } });
    let filled = 0;
    // The same size as a canary, since each size is evicted on its own.
    const filler = () => setCommand(`${filled++}`.padStart(44, 'x'), 0, '1').replace('\r\n', ' noreply\r\n');
    await Promise.all([
      during(store.expectInconclusive('flushed', 'flush'), () => flushed.ask('flush_all noreply\r\nstats')),
      during(store.expectInconclusive('full', 'eviction'), () =>
        full.ask(`${Array.from({ length: 20_000 }, filler).join('\r\n')}\r\nstats`),
      ),
    ]);
    await store.expectNoViolation();
    await store.stop();
  });

  test.concurrent('an endpoint that moves to another server raises nothing', async () => {
    const [first, second] = await Promise.all([startMemcached(), startMemcached({ clock: fakeClock(0.05) })]);
    const proxy = await startProxy(first.port);
    const store = await watch({ managed: { url: `memcached://${proxy.address}` } });
    await store.expectQuietMove('managed', () => proxy.switchTo(second.port));
    await store.stop();
  });

  test.concurrent('verifies TLS, and reads the password file again on connect', async () => {
    const ca = certificateAuthority();
    const login = { username: 'skewwatch', password: 'rotated' };
    const { url } = await startMemcached({ login, tls: { ...ca.issue(), ca_file: ca.ca_file } });
    await expect(new MemcachedClient({ url, ...login }).ask('stats')).rejects.toMatchObject({ reason: 'tls' });
    const password_file = scratchFile('password', 'outdated\n');
    const store = await watch({ a: { url } }, { username: 'skewwatch', password_file, tls: { ca_file: ca.ca_file } });
    await store.expectFailure('a', 'ttl_role', 'unauthorized');
    writeFileSync(password_file, 'rotated\n');
    await store.canaries();
    expect(store.output()).not.toMatch(/rotated|outdated/);
    await store.stop();
  });

  test('a record is written under the prefix, and can be removed', async () => {
    const { url, ask } = await startMemcached();
    const source = memcachedTtl.connect({ name: 'a', url, canary: { prefix: 'probe:' } });
    const { handle } = await source.write({ key: 'k', lifetime: 600, wall: 0 });
    expect(await ask('get probe:k')).toMatch(/^VALUE/);
    await source.remove(handle);
    await source.remove(handle);
    expect(await source.read(handle)).toBe('missing');
    source.close();
  });

  test('a password is not sent to a server that asks for none, which would store it', async () => {
    const client = new MemcachedClient({ url: (await startMemcached()).url, username: 'u', password: 'p' });
    expect(await client.ask('stats')).toContain('STAT cmd_set 0\r');
    client.close();
  });

  test('another kind of server is reported as such', async () => {
    const client = new MemcachedClient({ url: `memcached://127.0.0.1:${await listen(createServer())}` });
    await expect(client.ask('stats')).rejects.toMatchObject({ reason: 'malformed' });
    expect(() => readStats('STAT pid 1\r\nEND\r\n')).toThrow('not from memcached');
  });
});
