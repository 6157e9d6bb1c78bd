import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { kindOf } from '../../src/systems/table.ts';
import { startApiFront } from '../rig/api-front.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { controlPlane, exampleElection, startKubernetes, startSchedulers } from '../rig/kubernetes.ts';
import { listen, onStop, scratchFile, until } from '../rig/processes.ts';
import { given, neverFired, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

const by = async (daemon, metric, label, labels = {}) =>
  Object.fromEntries(
    (await daemon.metrics()).all(`skewwatch_${metric}`, labels).map((s) => [s.labels[label], s.value]),
  );
const proven = (daemon, election) => daemon.value('skewwatch_overlaps_total', { election, certainty: 'proven' });

describeWith([...controlPlane, ...ruleTools], 'Leases that are found by themselves', () => {
  let cluster;
  let account;
  const authorizations = new Set();
  beforeAll(async () => {
    cluster = await startKubernetes();
    account = await cluster.createClusterWatcher();
  });

  /** Stands in for a pod of the Deployment `lease`, with client-go's gauge. */
  async function startOperator(namespace, lease, name, { leader = false, hash = 'v1', port = 'metrics' } = {}) {
    const operator = { leader, asked: 0 };
    const server = createServer((request, response) => {
      operator.asked++;
      authorizations.add(request.headers.authorization);
      response.end(`leader_election_master_status{name="${lease}"} ${Number(operator.leader)}\n`);
    });
    const containerPort = await listen(server);
    const pod = await cluster.addPod(namespace, name, {
      labels: { 'pod-template-hash': hash },
      owner: { kind: 'ReplicaSet', name: `${lease}-${hash}` },
      ip: '127.0.0.1',
      nodeName: 'node-1',
      ports: [{ name: port, containerPort }],
    });
    return Object.assign(operator, pod, {
      member: { name, url: `http://127.0.0.1:${containerPort}/metrics` },
      exit: () => server.close().closeAllConnections(),
      askedAgain(times) {
        const target = operator.asked + times;
        return until(() => operator.asked >= target);
      },
    });
  }

  /** A new namespace, a front before the API server, and the entry that watches that namespace through it. */
  async function stage(namespace) {
    await cluster.createNamespace(namespace);
    const front = await startApiFront(cluster);
    const api = { url: front.url, bearer_token: account.token };
    return { front, entry: { name: 'k8s', kind: 'kubernetes', leases: { namespace }, interval: '100ms', api } };
  }

  test('`leases: all` finds every election but the heartbeats, and says where two leaders could be seen', async () => {
    await cluster.createNamespace('shop');
    await cluster.addLease('kube-node-lease', 'node-1', 'node-1');
    await cluster.addLease('shop', 'uninstalled', 'long-gone', { seconds: 1 });
    await cluster.addLease('shop', 'portless', 'portless-a', { labels: { team: 'web' } });
    await startOperator('shop', 'portless', 'portless-a', { port: 'health' });
    const lease = await cluster.addLease('shop', 'orders', 'orders-a');
    const first = await startOperator('shop', 'orders', 'orders-a', { leader: true });
    const standby = await startOperator('shop', 'orders', 'orders-b', { hash: 'v2' });
    const entry = exampleElection('k8s');
    const daemon = await startDaemon({ elections: [{ ...entry, interval: '100ms' }] }, cluster.inPod(account.token));

    await expect.poll(() => by(daemon, 'is_leader', 'member')).toEqual({ 'orders-a': 1, 'orders-b': 0 });
    const visible = (await daemon.metrics()).all('skewwatch_election_overlap_visible');
    expect(visible.map(({ labels, value }) => [labels.election, labels.reason ?? '', value]).sort()).toEqual([
      ['k8s/shop/orders', '', 1],
      ['k8s/shop/portless', 'no_port', 0],
      ['k8s/shop/uninstalled', 'no_pod', 0],
    ]);
    expect(Object.values(await by(daemon, 'election_discovered', 'election'))).toEqual([1, 1, 1]);
    await lease.hold('orders-a');
    await expect
      .poll(() => by(daemon, 'election_normally_free', 'election'))
      .toEqual({ 'k8s/shop/portless': 1, 'k8s/shop/uninstalled': 1 });
    await expect.poll(() => by(daemon, 'store_holder', 'holder')).toEqual({ 'orders-a': 1, 'portless-a': 1 });
    const healthy = await skewwatch(['check', daemon.url]);
    expect(healthy.code, healthy.output).toBe(0);
    expect(healthy.output).toMatch(/portless\s+two leaders could not be seen here: its pods declare no/);

    first.leader = false;
    await expect.poll(() => by(daemon, 'is_leader', 'member')).toEqual({ 'orders-a': 0, 'orders-b': 0 });
    const leaderless = await skewwatch(['check', '--timeout=1s', daemon.url]);
    expect(leaderless.code, leaderless.output).toBe(0);
    expect(leaderless.output).toMatch(/NOTE\s+election k8s\/shop\/orders\s+no member leads/);

    first.leader = true;
    standby.leader = true;
    await lease.hold('orders-b');
    await expect.poll(() => proven(daemon, 'k8s/shop/orders')).toBe(1);
    await expect.poll(() => by(daemon, 'member_stale', 'member')).toEqual({ 'orders-a': 1, 'orders-b': 0 });
    const { findings } = JSON.parse((await skewwatch(['check', '--json', daemon.url])).stdout);
    expect(findings.map(({ code }) => code)).toContain('stale_leader');
    expect(findings.filter(({ level }) => level === 'fault').map(({ code }) => code)).toEqual(['multiple_leaders']);
    const api = { url: cluster.url, bearer_token: account.token, tls: { ca_file: cluster.ca.ca_file } };
    const config = scratchFile('leases.yml', JSON.stringify({ elections: [{ ...entry, api }] }));
    const fresh = await skewwatch(['check', `--config.file=${config}`]);
    expect(fresh.code, fresh.output).toBe(1);
    expect([...authorizations]).toEqual([undefined]);

    await lease.remove();
    await expect.poll(() => by(daemon, 'member_up', 'member')).toEqual({});
    daemon.reload({ elections: [{ ...entry, leases: { selector: 'team=web' } }] });
    await expect.poll(() => by(daemon, 'election_discovered', 'election')).toEqual({ 'k8s/shop/portless': 1 });
    await daemon.stop();
  });

  test('one list and one watch serve 600 Leases, found and named, and outlast an end, an expiry and an outage', async () => {
    const { front, entry } = await stage('many');
    const leases = [];
    for (let batch = 0; batch < 600; batch += 50) {
      const made = Array.from({ length: 50 }, (_, index) => cluster.addLease('many', `l${batch + index}`, 'a'));
      leases.push(...(await Promise.all(made)));
    }
    const { api, interval } = entry;
    const named = [0, 1].map((n) => ({
      name: `n${n}`,
      kind: 'kubernetes',
      namespace: 'many',
      lease: `l${n}`,
      api,
      interval,
    }));
    const daemon = await startDaemon({ elections: [...named, { ...entry, leases: 'all', pods: { enabled: false } }] });
    async function handsOver(holder) {
      for (const index of [0, 1, 599]) await leases[index].hold(holder);
      await expect
        .poll(() => by(daemon, 'store_holder', 'election', { holder }))
        .toEqual({ n0: 1, n1: 1, 'k8s/many/l599': 1 });
    }
    const requests = () => front.requests.splice(0).filter((request) => request !== 'get leases');
    await handsOver('b');
    expect(requests()).toEqual(['list leases', 'list leases', 'watch leases']);
    // A named Lease is polled until the watch has caught up with its last direct read.
    for (let round = 0; round === 0 || front.requests.length > 0; round++) {
      expect(round).toBeLessThan(5);
      expect(requests()).toEqual([]);
      await handsOver(`c${round}`);
    }

    front.endWatches();
    await handsOver('d');
    expect(requests()).toEqual(['watch leases']);
    front.endWatches({ type: 'ERROR', object: { kind: 'Status', metadata: {}, code: 410 } });
    await handsOver('e');
    expect(requests()).toEqual(['list leases', 'list leases', 'watch leases']);

    front.refusing = true;
    front.endWatches();
    await expect.poll(() => daemon.value('skewwatch_store_up', { election: 'k8s/many/l599' })).toBe(0);
    await until(() => front.requests.filter((request) => request === 'get leases').length > 20);
    expect(requests().length).toBeLessThan(5);
    front.refusing = false;
    await handsOver('f');
    await daemon.stop();
    await cluster.call('DELETE', '/apis/coordination.k8s.io/v1/namespaces/many/leases');
  });

  test("a copy of a workload in another namespace is not taken for a Lease's missing pod", async () => {
    const { entry } = await stage('staging');
    await cluster.createNamespace('production');
    const labels = { copies: 'yes' };
    for (const namespace of ['staging', 'production']) await cluster.addLease(namespace, 'db', 'db-0', { labels });
    await cluster.addLease('staging', 'elsewhere', 'db-0', { labels });
    const production = await startOperator('production', 'db', 'db-0', { leader: true });
    const daemon = await startDaemon({ elections: [{ ...entry, leases: 'all' }] });
    const selecting = await startDaemon({ elections: [{ ...entry, leases: { selector: 'copies=yes' } }] });
    const watched = async (watcher = daemon) =>
      Object.keys(await by(watcher, 'member_up', 'election'))
        .filter((name) => /staging|production/.test(name))
        .sort();
    await expect.poll(() => watched()).toEqual(['k8s/production/db', 'k8s/staging/elsewhere']);
    await expect.poll(() => watched(selecting)).toEqual(['k8s/production/db']);
    await selecting.stop();
    await production.askedAgain(5);
    expect(await watched()).toEqual(['k8s/production/db', 'k8s/staging/elsewhere']);

    const staging = await startOperator('staging', 'db', 'db-0', { leader: true });
    await staging.askedAgain(5);
    expect(await by(daemon, 'is_leader', 'member', { election: 'k8s/staging/db' })).toEqual({ 'db-0': 1 });
    await staging.remove();
    staging.exit();
    await expect.poll(() => watched()).toEqual(['k8s/production/db']);
    await daemon.stop();
  });

  test('healthy Leases raise no alert, whether or not their pods can be asked', async () => {
    const { entry } = await stage('healthy');
    const names = ['readable', 'portless', 'gaugeless', 'refusing', 'firewalled', 'podless'];
    const leases = await Promise.all(names.map((name) => cluster.addLease('healthy', name, `${name}-a`)));
    const readable = await startOperator('healthy', 'readable', 'readable-a', { leader: true });
    await startOperator('healthy', 'readable', 'readable-b');
    await startOperator('healthy', 'portless', 'portless-a', { port: 'health' });
    await startOperator('healthy', 'another', 'gaugeless-a');
    (await startOperator('healthy', 'refusing', 'refusing-a')).exit();
    const ports = [{ name: 'metrics', containerPort: await listen(createServer(() => {})) }];
    await cluster.addPod('healthy', 'firewalled-a', { ip: '127.0.0.1', ports });
    const daemon = await startDaemon({ elections: [{ ...entry, timeout: '1s' }] });
    await readable.askedAgain(2);
    for (const [index, lease] of leases.entries()) await lease.hold(`${names[index]}-a`);
    await expect.poll(() => by(daemon, 'election_normally_free', 'election')).toEqual({});
    await expect.poll(() => by(daemon, 'election_overlap_visible', 'reason')).toHaveProperty('timeout');
    await readable.askedAgain(30);

    const scraped = [{ name: 'up', labels: {}, value: 1 }, ...(await daemon.metrics()).samples];
    const series = scraped.map(({ name, labels, value }) => [
      `${name}{${Object.entries({ ...labels, instance: 'hub' }).map(([label, text]) => `${label}=${JSON.stringify(text)}`)}}`,
      `${value}x8`,
    ]);
    const relevant = series.filter(([name, values]) => /^(up|skewwatch_)/.test(name) && /^-?\d/.test(values));
    await testRules(['leader', 'lock', 'daemon'], [given(Object.fromEntries(relevant), neverFired('7m', '.*'))]);
    await daemon.stop();
  });

  test('a workload that outgrows the limit on siblings is no longer said to be visible', async () => {
    const { entry } = await stage('grown');
    await cluster.addLease('grown', 'op', 'op-a');
    await startOperator('grown', 'op', 'op-a', { leader: true });
    const daemon = await startDaemon({ elections: [entry] });
    await expect.poll(() => by(daemon, 'is_leader', 'member')).toEqual({ 'op-a': 1 });
    for (let index = 0; index < 16; index++) await startOperator('grown', 'op', `op-${index}`);
    await expect.poll(() => by(daemon, 'election_overlap_visible', 'reason')).toEqual({ too_many_pods: 0 });
    await daemon.stop();
  });

  test('a watch that has gone silent blames no new leader, ends no Lease, and calls no renewal late', async () => {
    const { front, entry } = await stage('silent');
    const lease = await cluster.addLease('silent', 'op', 'op-a');
    const renewed = await cluster.addLease('silent', 'renewed', 'other', { seconds: 2 });
    const old = await startOperator('silent', 'op', 'op-a', { leader: true });
    const next = await startOperator('silent', 'op', 'op-b');
    const daemon = await startDaemon({ elections: [entry] });
    await expect.poll(() => by(daemon, 'is_leader', 'member')).toEqual({ 'op-a': 1, 'op-b': 0 });
    await renewed.hold('other');
    await expect
      .poll(() => by(daemon, 'store_lease_remaining_seconds', 'election'))
      .toHaveProperty(['k8s/silent/renewed']);

    front.stallWatches();
    // Its gauge lingers, and only a direct read can show that its pod is terminating.
    await old.terminate();
    await lease.hold('op-b');
    next.leader = true;
    await expect.poll(() => by(daemon, 'member_leaving', 'member')).toEqual({ 'op-a': 1 });
    while (front.requests.filter((request) => request === 'watch leases').length < 2) {
      await renewed.hold('other');
      await next.askedAgain(2);
      expect(await by(daemon, 'store_holder', 'holder')).toEqual({ 'op-b': 1, other: 1 });
    }
    const metrics = await daemon.metrics();
    expect(metrics.all('skewwatch_member_stale_age_seconds')).toEqual([]);
    expect(metrics.all('skewwatch_lock_late_renewal_seconds')).toEqual([]);
    expect(metrics.all('skewwatch_election_term_regression_age_seconds')).toEqual([]);
    expect(await proven(daemon, 'k8s/silent/op')).toBe(0);
    const checked = await skewwatch(['check', '--timeout=1s', daemon.url]);
    expect(checked.output).toMatch(/op-a is being shut down and still claims/);
    await daemon.stop();
  });

  test.each(['found', 'listed'])(
    'a %s member that releases its Lease and lingers is no second leader, but one whose Lease was cleared is',
    async (how) => {
      const { entry } = await stage(how);
      const lease = await cluster.addLease(how, 'op', 'op-a');
      const old = await startOperator(how, 'op', 'op-a', { leader: true });
      const next = await startOperator(how, 'op', 'op-b');
      const listed = { leases: undefined, namespace: how, lease: 'op', members: [old.member, next.member] };
      const daemon = await startDaemon({ elections: [{ ...entry, ...(how === 'listed' && listed) }] });
      const overlaps = () => daemon.value('skewwatch_overlaps_total', { certainty: 'proven' });
      await expect.poll(() => by(daemon, 'tenures_total', 'member')).toEqual({ 'op-a': 1, 'op-b': 0 });
      await old.askedAgain(10);

      // As when a failed liveness probe restarts the container: the pod is not terminating.
      await lease.release();
      await lease.hold('op-b');
      next.leader = true;
      await next.askedAgain(20);
      expect(await by(daemon, 'member_leaving', 'member')).toEqual({ 'op-a': 1 });
      expect(await by(daemon, 'member_stale_age_seconds', 'member')).toEqual({});
      expect(await overlaps()).toBe(0);

      old.leader = false;
      await lease.hold('');
      await lease.hold('op-a');
      old.leader = true;
      await expect.poll(overlaps).toBe(1);
      await daemon.stop();
    },
  );

  test('the report gives no all-clear for a terminating pod that claimed without having released its Lease', async () => {
    const { entry } = await stage('doubt');
    const lease = await cluster.addLease('doubt', 'op', 'op-a');
    const old = await startOperator('doubt', 'op', 'op-a', { leader: true });
    const next = await startOperator('doubt', 'op', 'op-b');
    const daemon = await startDaemon({ elections: [entry] });
    await expect.poll(() => by(daemon, 'tenures_total', 'member')).toEqual({ 'op-a': 1, 'op-b': 0 });
    await old.terminate();
    await lease.hold('op-b');
    next.leader = true;
    await old.askedAgain(50);
    expect(Object.keys(await by(daemon, 'member_leading_seconds', 'member'))).toEqual(['op-b']);
    old.leader = false;
    await old.askedAgain(5);
    expect(await proven(daemon, 'k8s/doubt/op')).toBe(0);
    expect((await skewwatch(['report', '--format=json', daemon.url])).output).toMatch(
      /cannot be ruled out at 1 handover/,
    );
    await daemon.stop();
  });

  test('a leader that is deleted by force and runs on is seen, until it first fails to answer', async () => {
    const { entry } = await stage('forced');
    const lease = await cluster.addLease('forced', 'op', 'op-a');
    const old = await startOperator('forced', 'op', 'op-a', { leader: true });
    const next = await startOperator('forced', 'op', 'op-b');
    const daemon = await startDaemon({ elections: [entry] });
    await expect.poll(() => by(daemon, 'is_leader', 'member')).toEqual({ 'op-a': 1, 'op-b': 0 });
    await old.remove();
    await lease.hold('op-b');
    next.leader = true;
    await next.askedAgain(10);
    expect(await proven(daemon, 'k8s/forced/op')).toBe(0);
    await expect.poll(() => proven(daemon, 'k8s/forced/op'), { timeout: 90_000 }).toBe(1);
    old.exit();
    await expect.poll(() => by(daemon, 'member_up', 'member')).toEqual({ 'op-b': 1 });
    await daemon.stop();
  });

  test("kubebuilder's preset reads a lone real scheduler by HTTPS and a token, whatever its host name's form", async () => {
    const { schedulers, account: watcher } = await startSchedulers(
      cluster,
      ['cp1'],
      (node) => `${node.toUpperCase()}.example.net`,
    );
    const line = exampleElection('memcached-operator');
    const pods = { ...line.pods, port: schedulers[0].port };
    const election = { ...line, namespace: 'kube-system', lease: 'kube-scheduler', pods, interval: '200ms' };
    const daemon = await startDaemon({ elections: [election] }, cluster.inPod(watcher.token));
    await expect.poll(() => by(daemon, 'is_leader', 'member')).toEqual({ 'kube-scheduler-cp1': 1 });
    await expect.poll(() => daemon.value('skewwatch_member_leading_seconds')).toBeGreaterThan(1);
    expect(await by(daemon, 'store_holder', 'holder')).toEqual({ 'kube-scheduler-cp1': 1 });
    expect(await by(daemon, 'member_stale_age_seconds', 'member')).toEqual({});
    const checked = await skewwatch(['check', daemon.url]);
    expect(checked.code, checked.output).toBe(0);
    for (const process of [daemon, ...schedulers]) await process.stop();
  });

  test('a kubeconfig\'s "exec" command is run once, and again when its token is refused', async () => {
    await cluster.addLease('default', 'by-exec', 'a');
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1beta1',
      command: './get-token',
      args: ['token'],
      env: [{ name: 'RUNS', value: 'runs' }],
    };
    const kubeconfig_file = scratchFile('kubeconfig', cluster.kubeconfigText({ exec }));
    const beside = (name) => join(dirname(kubeconfig_file), name);
    const script = `cd "$(dirname "$0")"; echo "$KUBERNETES_EXEC_INFO" >>"$RUNS"; printf '{"status": {"token": "%s"}}' "$(cat "$1")"`;
    writeFileSync(beside('get-token'), `#!/bin/sh\n${script}\n`);
    chmodSync(beside('get-token'), 0o755);
    writeFileSync(beside('token'), 'revoked');
    const store = kindOf('store', 'kubernetes').connect({ namespace: 'default', lease: 'by-exec', kubeconfig_file });
    onStop(() => store.close());
    await expect(store.holding()).rejects.toMatchObject({ reason: 'unauthorized' });
    writeFileSync(beside('token'), account.token);
    await expect.poll(() => store.holding()).toMatchObject({ holders: ['a'] });
    await store.holding(true);
    const runs = readFileSync(beside('runs'), 'utf8').trim().split('\n');
    expect(runs.map((run) => JSON.parse(run).kind)).toEqual(['ExecCredential', 'ExecCredential']);
  });

  test('says which right is missing, and watches Leases without the right to pods', async () => {
    const { subject, token } = await cluster.createAccount('default', 'growing');
    const api = { kubeconfig_file: scratchFile('kubeconfig', cluster.kubeconfigText({ token })) };
    await cluster.addLease('default', 'lonely', 'a');
    const daemon = await startDaemon({ elections: [{ ...exampleElection('k8s'), api }] });
    await daemon.until(() => daemon.output().includes('on leases in the whole cluster'));
    await cluster.grant(subject, [
      { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'list', 'watch'] },
    ]);
    await expect
      .poll(() => by(daemon, 'election_overlap_visible', 'reason', { election: 'k8s/default/lonely' }))
      .toEqual({ unauthorized: 0 });
    await daemon.stop();
  });
});
