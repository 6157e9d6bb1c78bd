import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { Mutex } from 'redis-semaphore';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { configText, skewwatch, startDaemon } from '../rig/daemon.ts';
import { etcd, etcdctl, secureEtcd, startEtcd } from '../rig/etcd.ts';
import { startMember } from '../rig/members.ts';
import { onStop, scratchFile, start } from '../rig/processes.ts';
import { leastPrivileges, redis, startRedis } from '../rig/redis.ts';
import { FLAVOURS, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';

/** An example's election, with its store at a real server. */
function exampleOn(name, store, more = {}) {
  const [election] = parse(readFileSync(`docs/examples/${name}.yml`, 'utf8')).elections;
  return {
    ...election,
    ...more,
    store: { ...election.store, password_file: scratchFile('password', 'secret'), ...store },
  };
}
const check = async (...elections) =>
  (await skewwatch(['check', `--config.file=${scratchFile('check.yml', configText({ elections }))}`])).output;
const holdersIn = (daemon) => async () =>
  (await daemon.metrics()).all('skewwatch_store_holder').map(({ labels }) => labels.holder);

describeWith([redis], 'a Redis lock', () => {
  let server;
  let client;
  const alone = { members: undefined, expected_members: 0 };
  const onKey = (key, more = alone) => exampleOn('redis-lock', { url: server.url, key }, more);
  beforeAll(async () => {
    server = await startRedis({ config: [leastPrivileges(['Lock'])] });
    client = new Redis(server.url);
    onStop(() => client.disconnect());
  });
  /** redis-semaphore puts "mutex:" before the key. */
  const mutex = (name, options) => new Mutex(client, name, options);

  test("blames no leader for a library's random token, and shows the token nowhere", async () => {
    const [a, b] = [await startMember('a', true), await startMember('b')];
    const lock = mutex('random');
    await lock.acquire();
    const election = onKey('mutex:random', { members: [a.config, b.config] });
    const daemon = await startDaemon({ elections: [election] });
    await expect.poll(() => a.requests).toBeGreaterThan(8);
    const metrics = await daemon.metrics();
    expect(await holdersIn(daemon)()).toEqual(['(unnamed)']);
    expect(metrics.value('skewwatch_store_lease_remaining_seconds')).toBeGreaterThan(1);
    expect(metrics.text).not.toContain(lock.identifier);
    expect(await check(election)).toContain('Healthy');
    await lock.release();
    await expect.poll(holdersIn(daemon)).toEqual([]);
  });

  test('finds a member that leads on after another has taken the lock', async () => {
    const [a, b] = [await startMember('a', true), await startMember('b')];
    await mutex('named', { identifier: 'b', refreshInterval: 0, lockTimeout: 600_000 }).acquire();
    expect(await check(onKey('mutex:named', { members: [a.config, b.config] }))).toContain(
      'a claims while the store names b',
    );
  });

  test('warns of a renewal that nearly came too late', async () => {
    const lock = mutex('late', { lockTimeout: 600_000, refreshInterval: 0 });
    await lock.acquire();
    const daemon = await startDaemon({ elections: [onKey('mutex:late')] });
    // As if the holder had been held up for most of its lease.
    await server.command('PEXPIRE', 'mutex:late', 50_000);
    await expect.poll(() => daemon.value('skewwatch_store_lease_remaining_seconds')).toBeLessThan(50);
    await mutex('late', {
      lockTimeout: 600_000,
      refreshInterval: 0,
      identifier: lock.identifier,
      acquiredExternally: true,
    }).acquire();
    await expect.poll(() => daemon.value('skewwatch_lock_late_renewal_seconds')).toBeLessThan(50);
    expect((await skewwatch(['check', daemon.url])).output).toContain('renewed with at most');
  });

  test('says what is wrong with a key, or with its server', async () => {
    await server.command('HSET', 'locks:endless', '8efdd107-5659-3e9a-98dc-3d7fee6f53ee:1', 1);
    await server.command('RPUSH', 'locks:list', 'a');
    const replica = await startRedis({ replicaOf: server, config: [leastPrivileges(['Lock'])] });
    const output = await check(
      onKey('locks:endless', { ...alone, name: 'endless' }),
      onKey('locks:list', { ...alone, name: 'list' }),
      onKey('locks:typo', { ...alone, name: 'typo', normally_free: true }),
      exampleOn('redis-lock', { url: replica.url }, alone),
    );
    for (const words of ['never expires', 'neither a string nor a hash', 'a wrong name cannot be told', 'no primary'])
      expect(output).toContain(words);
  });
});

describeWith([etcd], 'an election in etcd', () => {
  test('is followed from one candidate to the next, with read access alone', async () => {
    const server = await startEtcd({ args: ['--bcrypt-cost=4'] });
    await secureEtcd(server, 'secret');
    server.ctlFlags = ['--user=root:root-password'];
    await etcdctl(server, 'role', 'add', 'reader');
    await etcdctl(server, 'role', 'grant-permission', 'reader', '--prefix=true', 'read', '/elections/scheduler/');
    await etcdctl(server, 'user', 'grant-role', 'skewwatch', 'reader');
    await etcdctl(server, 'put', '/elections/scheduler2/x', 'another election');
    const run = (...args) => start(etcd.bin('etcdctl'), [`--endpoints=${server.url}`, ...server.ctlFlags, ...args]);
    const daemon = await startDaemon({ elections: [exampleOn('etcd-lock', { url: server.url })] });
    await expect.poll(() => daemon.value('skewwatch_store_up')).toBe(1);
    expect(await holdersIn(daemon)()).toEqual([]);

    const first = run('elect', '/elections/scheduler', 'zed');
    await expect.poll(holdersIn(daemon)).toEqual(['zed']);
    const term = await daemon.value('skewwatch_store_term');
    const second = run('elect', '/elections/scheduler', 'amy');
    await expect.poll(() => etcdctl(server, 'get', '--prefix', '/elections/scheduler/')).toContain('amy');
    expect(await check(exampleOn('etcd-lock', { url: server.url }))).toMatch(
      /the store names zed.* s left[\s\S]*Healthy/,
    );
    await first.stop('SIGTERM');
    await expect.poll(holdersIn(daemon)).toEqual(['amy']);
    expect(await daemon.value('skewwatch_store_term')).toBeGreaterThan(term);
    run('lock', '/elections/scheduler');
    await second.stop('SIGTERM');
    await expect.poll(holdersIn(daemon)).toEqual(['(unnamed)']);
  });
});

for (const sql of FLAVOURS) {
  describeWith(sql.needs, `a ShedLock table in ${sql.name}`, () => {
    test('is watched whole by one entry, and its faults are found', async () => {
      const { primary, access } = await startSqlCluster(sql, {});
      const hours = (count) =>
        `${sql.either(`(now() AT TIME ZONE 'UTC')`, 'UTC_TIMESTAMP(3)')} + interval '${count}' hour`;
      const take = (name, at, until) =>
        primary.query(`INSERT INTO shedlock VALUES ('${name}', ${hours(until)}, ${hours(at)}, 'a')`);
      await primary.query(`CREATE TABLE shedlock (name varchar(64) PRIMARY KEY, lock_until ${sql.either('timestamp', 'datetime(3)')},
        locked_at ${sql.either('timestamp', 'datetime(3)')}, locked_by varchar(255)); GRANT SELECT ON shedlock TO skewwatch`);
      const whole = exampleOn('shedlock', { kind: sql.kind, url: sql.url(primary), ...access });
      await Promise.all([take('running', 0, 1), take('idle', -900, -899)]);
      expect(await check(whole)).toContain('Healthy');

      const daemon = await startDaemon({ elections: [whole] });
      await expect.poll(holdersIn(daemon)).toEqual(['a']);
      await Promise.all([take('tokyo', 9, 10), take('stuck', 0, 8760)]);
      await primary.query(
        `UPDATE shedlock SET locked_at = ${hours(-5)}, lock_until = ${hours(-4)} WHERE name = 'idle'`,
      );
      const faults = async () =>
        (await daemon.metrics()).samples
          .filter(({ name }) => name.startsWith('skewwatch_lock_'))
          .map(({ labels, value }) => `${labels.election} ${Math.round(value / 3600)}`)
          .sort();
      await expect.poll(faults).toEqual(['jobs/idle -5', 'jobs/stuck 8760', 'jobs/tokyo 9']);

      const typo = {
        ...whole,
        name: 'typo',
        expected_members: 0,
        normally_free: true,
        store: { ...whole.store, locks: undefined, lock: 'runing' },
      };
      const output = await check(whole, typo);
      expect(output).toMatch(/jobs\/tokyo.* 9 h in the future/);
      expect(output).toMatch(/jobs\/stuck.* left, so nobody takes over/);
      expect(output).toMatch(/typo.* no row has the lock's name/);
    });
  });
}
