import { writeFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { etcd, etcdctl, secureEtcd, startEtcd, startEtcdCluster } from '../rig/etcd.ts';
import { example } from '../rig/example.ts';
import { scratchFile } from '../rig/processes.ts';
import { isolate, startProxy } from '../rig/proxy.ts';
import { describeWith } from '../rig/suite.ts';
import { watchStore } from '../rig/ttl.ts';

const PREFIX = '/skewwatch/canary/';

describeWith([etcd, openssl], 'etcd leases', () => {
  let files;
  let members;
  const asRoot = (...args) => etcdctl(members[0], '--user=root:root-password', ...args);

  async function watch(changes = {}) {
    const store = await watchStore({ ...example('etcd-ttl', members, files), canary: { ttl: '2s' }, ...changes });
    onTestFinished(async () => void (await store.stop()));
    return store;
  }

  async function leader() {
    for (const member of members) {
      const [{ Status }] = JSON.parse(await etcdctl(member, 'endpoint', 'status', '-w', 'json'));
      if (Status.leader === Status.header.member_id) return member;
    }
  }

  beforeAll(async () => {
    const ca = certificateAuthority();
    files = { ca_file: ca.ca_file, password_file: scratchFile('password', 'hunter2\n') };
    const args = ['--bcrypt-cost=4', '--pre-vote'];
    members = await startEtcdCluster(3, { tls: { ...files, ...ca.issue() }, proxied: true, args });
    await secureEtcd(members[0], 'hunter2', PREFIX);
  });

  test('meet the default contract with the least privileges, with no prediction, through a failover', async () => {
    const store = await watch();
    await store.expectHealthy();
    await store.expectNothingRefused();
    await store.expectSkew('etcd-2', { observed: 0.25, within: 0.3 });
    expect(await store.metric('predicted_skew_seconds', 'etcd-2')).toBeUndefined();
    await (await members[0].until(leader)).restart();
    await store.expectHealthy();
  });

  test('leave nothing behind after a kill', async () => {
    const count = async () => (await asRoot('get', '--prefix', '--keys-only', '')).split(PREFIX).length - 1;
    await (await watch()).expectNoLeftovers(count);
  });

  test('are measured once a wrong password file is put right', async () => {
    const password_file = scratchFile('password', 'not-the-password');
    const store = await watch({ password_file });
    await store.expectFailure('etcd-1', 'ttl_write', 'unauthorized');
    writeFileSync(password_file, 'hunter2');
    await store.canaries();
    expect(store.output()).not.toMatch(/not-the-password|hunter2/);
  });

  test('are late on a cut-off member that goes on serving', async () => {
    const store = await watch({ contract: { max_late: '3s' } });
    await store.canaries();
    const current = await members[0].until(leader);
    const cutOff = members.findLast((member) => member !== current);
    const heal = isolate(cutOff, members);
    await store.expectViolation(cutOff.name, 'late');
    await store.expectAbove('overdue_seconds', cutOff.name, 3);
    heal();
  });

  test('raise nothing when the address moves to another cluster', async () => {
    const [first, second] = await Promise.all([startEtcd(), startEtcd()]);
    const proxy = await startProxy(first.port);
    const managed = [{ name: 'managed', url: `http://${proxy.address}` }];
    const store = await watchStore({ name: 'leases', kind: 'etcd', canary: { ttl: '2s' }, members: managed });
    await store.expectQuietMove('managed', () => proxy.switchTo(second.port));
  });
});
