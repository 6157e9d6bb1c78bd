import { beforeAll, expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { etcdctl, startEtcd } from '../rig/etcd.ts';
import { patroniNeeds, startPatroni } from '../rig/patroni.ts';
import { until } from '../rig/processes.ts';
import { prometheus } from '../rig/prometheus.ts';
import { startProxy } from '../rig/proxy.ts';
import { exampleEntry } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';
import { watchElections } from '../rig/watched.ts';

const members = (...nodes) => nodes.map(({ name, url }) => ({ name, url }));
const send = (node, method, path, body) => fetch(`${node.url}${path}`, { method, body: JSON.stringify(body) });

// The tests follow one cluster through its day, in order.
describeWith([...patroniNeeds, prometheus, openssl], 'Patroni', () => {
  let dcs;
  let one;
  let two;
  let standby;
  let watch;
  beforeAll(async () => {
    dcs = await startEtcd();
    const ca = certificateAuthority();
    const tls = { ca_file: ca.ca_file, ...ca.issue() };
    let worker;
    [one, worker] = await Promise.all([
      startPatroni({ name: 'db-1', dcs }),
      startPatroni({ name: 'worker', scope: 'shard', dcs, tls }),
    ]);
    [two, standby] = await Promise.all([
      startPatroni({ name: 'db-2', dcs }),
      startPatroni({ name: 'dr-1', scope: 'dr', dcs, standbyOf: one }),
    ]);
    const again = { name: 'db-1-again', url: `http://${(await startProxy(one.port)).address}` };
    const example = exampleEntry('patroni.yml');
    watch = await watchElections([
      { ...example, members: members(one, two, again), store: { ...example.store, url: one.url } },
      { name: 'dr', kind: 'patroni', expected_members: 1, members: members(standby) },
      { name: 'sites', kind: 'patroni', across_sites: true, members: members(one, two, standby) },
      { name: 'citus', kind: 'patroni', citus: true, expected_members: 1, tls, members: members(one, two, worker) },
    ]);
  });

  const paged = async () => (await watch.prometheus.firing('MultipleLeaders')).map(({ labels }) => labels.election);

  test('reads the lock, the role, the timeline and the position', async () => {
    await watch.sees('is_leader', { 'db-1': 1, 'db-2': 0, 'db-1-again': 1 });
    await watch.sees('accepts_writes', { 'db-1': 1, 'db-2': 0, 'db-1-again': 1 });
    await watch.sees('member_alias', { 'db-1-again': 1 });
    await watch.sees('member_term', { 'db-1': 1, 'db-1-again': 1 });
    await watch.sees('store_holder', { 'db-1': 1 });
    expect((await watch.byMember('member_write_position'))['db-2']).toBeGreaterThan(0);
    expect(Math.abs((await watch.byMember('member_clock_offset_seconds'))['db-2'])).toBeLessThan(2);
  });

  test('a standby leader leads its own cluster only, and takes no writes', async () => {
    await watch.sees('is_leader', { 'dr-1': 1 }, 'dr');
    await watch.sees('accepts_writes', { 'dr-1': 0 }, 'dr');
    await watch.sees('is_leader', { 'db-1': 1, 'db-2': 0, 'dr-1': 0 }, 'sites');
  });

  test('each Citus group is an election, also behind TLS with a client certificate', async () => {
    const [{ id }] = await one.query('SELECT system_identifier AS id FROM pg_control_system()');
    await watch.sees('is_leader', { 'db-1': 1, 'db-2': 0 }, `citus/${id}`);
    const worker = async () => (await watch.daemon.metrics()).all('skewwatch_is_leader', { member: 'worker' });
    await expect
      .poll(worker)
      .toMatchObject([{ value: 1, labels: { election: expect.stringMatching(/^citus\/\d+$/) } }]);
    expect(await watch.alerts()).toEqual([]);
  });

  test('a switchover is silent', async () => {
    await until(async () => (await send(one, 'POST', '/switchover', { leader: 'db-1', candidate: 'db-2' })).ok);
    await watch.sees('accepts_writes', { 'db-1': 0, 'db-2': 1, 'db-1-again': 0 });
    await watch.sees('store_holder', { 'db-2': 1 });
    await until(async () => (await two.query(`SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'`))[0]);
    expect((await watch.byMember('member_term'))['db-2']).toBe(2);
    expect(await watch.alerts()).toEqual([]);
  });

  test('a primary that has lost the lock and still takes writes pages', async () => {
    // In pause mode Patroni demotes nobody.
    await send(one, 'PATCH', '/config', { pause: true });
    for (const node of [one, two]) await node.until(() => node.output().includes('PAUSE: no action'));
    // They sleep through the takeover, so that db-1 never sees itself as a replica with the lock, and gives it back.
    for (const node of [one, two]) node.signal('SIGSTOP');
    await one.query('SELECT pg_promote()');
    await etcdctl(dcs, 'put', '/service/orders/leader', 'db-1');
    for (const node of [one, two]) node.signal('SIGCONT');
    await until(async () => (await fetch(`${two.url}/leader`)).status === 503);
    await two.query('CREATE TABLE lost (id int)');

    await watch.sees('is_leader', { 'db-1': 1, 'db-2': 0, 'db-1-again': 1 });
    await watch.sees('accepts_writes', { 'db-1': 1, 'db-2': 1, 'db-1-again': 1 });
    await expect.poll(paged).toContain('orders-db');
    await watch.sees('member_stale', { 'db-1': 0, 'db-2': 1, 'db-1-again': 0 });
    expect((await watch.fires('StaleLeader')).map(({ labels }) => labels.member)).toContain('db-2');
  });

  test('a standby cluster that is promoted is writable beside the primary cluster', async () => {
    await send(standby, 'PATCH', '/config', { standby_cluster: null });
    await watch.sees('is_leader', { 'db-1': 1, 'db-2': 0, 'dr-1': 1 }, 'sites');
    await watch.sees('accepts_writes', { 'dr-1': 1 }, 'dr');
    expect(await paged()).not.toContain('dr');
  });
});
