import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { kindOf } from '../../src/systems/table.ts';
import { command, startDaemon } from '../rig/daemon.ts';
import { startHub } from '../rig/hub.ts';
import { controlPlane, exampleElection, startKubernetes, startSchedulers } from '../rig/kubernetes.ts';
import { listen, onStop, scratchFile, start, until } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const claims = async (daemon) =>
  Object.fromEntries((await daemon.metrics()).all('skewwatch_is_leader').map((s) => [s.labels.member, s.value]));
const holders = async (daemon) => (await daemon.metrics()).all('skewwatch_store_holder').map((s) => s.labels.holder);
const proven = (daemon) => daemon.value('skewwatch_overlaps_total', { certainty: 'proven' });

describeWith([...controlPlane, prometheus], 'the kubernetes kind', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startKubernetes();
    await cluster.createNamespace('billing');
  });

  /** Makes a Lease in the namespace `billing`, and returns the function that hands it to somebody. */
  async function createLease(name, holderIdentity = '', leaseDurationSeconds = 3600) {
    const leases = '/apis/coordination.k8s.io/v1/namespaces/billing/leases';
    let leaseTransitions = 0;
    await cluster.call('POST', leases, {
      metadata: { name },
      spec: { holderIdentity, leaseDurationSeconds, leaseTransitions },
    });
    return (holder) => {
      if (holder) leaseTransitions++;
      return cluster.call('PATCH', `${leases}/${name}`, {
        spec: { holderIdentity: holder && `${holder}_${randomUUID()}`, leaseTransitions },
      });
    };
  }

  function connectStore(settings) {
    const store = kindOf('store', 'kubernetes').connect({ namespace: 'billing', ...settings });
    onStop(() => store.close());
    return store;
  }

  test('a clean failover of kube-scheduler is silent, and a leader paused past its Lease pages', async () => {
    const { schedulers, election, account } = await startSchedulers(cluster, ['cp-1', 'cp-2']);
    const [first, second] = schedulers;
    const pod = cluster.inPod(account.token);
    // Here the two nodes share one loopback, so each pod has a port of its own, found by name.
    const observer = await startDaemon(
      { elections: [{ ...election, pods: { selector: election.pods.selector, port: 'https' } }] },
      pod,
    );
    const agents = [];
    for (const { node, port } of schedulers) {
      const config = { elections: [{ ...election, pods: { ...election.pods, port } }] };
      agents.push(await startDaemon(config, { ...pod, env: { ...pod.env, SKEWWATCH_HOST: node } }));
    }
    await expect.poll(() => claims(observer)).toEqual({ 'kube-scheduler-cp-1': 1, 'kube-scheduler-cp-2': 0 });
    await expect.poll(() => claims(agents[1])).toEqual({ 'kube-scheduler-cp-2': 0 });
    await expect.poll(() => holders(observer)).toEqual(['kube-scheduler-cp-1']);
    await expect.poll(() => observer.value('skewwatch_store_lease_remaining_seconds')).toBeGreaterThan(0);
    expect(await observer.value('skewwatch_member_info', { member: 'kube-scheduler-cp-2', host: 'cp-2' })).toBe(1);
    const checked = start(
      pod.wrapper[0],
      [...pod.wrapper.slice(1), process.execPath, command, 'check', `--config.file=${observer.configFile}`],
      { env: pod.env },
    );
    expect(await checked.exited, checked.output()).toBe(0);
    expect(checked.output()).toMatch(/kube-scheduler-cp-1 +leader/);
    // Prometheus hears only the agents, neither of which sees both schedulers, and their hub.
    const hub = await startHub(agents);
    const monitor = await startPrometheus({ targets: [...agents, hub] });
    await monitor.settle();

    await first.stop('SIGTERM');
    await expect.poll(() => holders(observer)).toEqual(['kube-scheduler-cp-2']);
    const restarted = await cluster.startScheduler(first);
    await expect.poll(() => claims(observer)).toEqual({ 'kube-scheduler-cp-1': 0, 'kube-scheduler-cp-2': 1 });
    await monitor.settle();
    expect(await observer.value('skewwatch_store_term')).toBe(1);
    expect(await proven(observer)).toBe(0);
    expect(await monitor.everFired()).toEqual([]);

    // Paused inside a renewal, it would wake with its deadline gone and exit at once. So pause it between two.
    const lease = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler';
    const renewTime = async () => (await cluster.call('GET', lease)).spec.renewTime;
    const before = await renewTime();
    await until(async () => (await renewTime()) !== before);
    await sleep(500);
    second.signal('SIGSTOP');
    await expect.poll(() => claims(observer)).toEqual({ 'kube-scheduler-cp-1': 1 });
    second.signal('SIGCONT');
    await expect.poll(() => observer.value('skewwatch_member_stale', { member: 'kube-scheduler-cp-2' })).toBe(1);
    await expect.poll(() => proven(observer)).toBe(1);
    await expect
      .poll(async () => (await monitor.firing('MultipleLeaders')).map((alert) => alert.labels))
      .toMatchObject([{ election: 'kube-scheduler', severity: 'critical' }]);
    for (const process of [monitor, hub, observer, ...agents, second, restarted]) await process.stop();
  });

  test('twenty rolling restarts with a lingering gauge page nobody, and a pod that is not leaving does', async () => {
    const election = exampleElection('billing-operator');
    const handTo = await createLease(election.lease);
    const authorizations = new Set();
    /** An operator's pod. As in client-go, nothing clears the gauge when the Lease is released. */
    async function startOperator(name) {
      const operator = { name, leader: false, asked: 0 };
      const server = createServer((request, response) => {
        operator.asked++;
        authorizations.add(request.headers.authorization);
        response.end(`leader_election_master_status{name="${election.lease}"} ${Number(operator.leader)}\n`);
      });
      const ports = [{ name: 'metrics', containerPort: await listen(server) }];
      const spec = { labels: { app: 'billing-operator' }, ip: '127.0.0.1', nodeName: 'node-1', ports };
      const pod = await cluster.addPod('billing', name, spec);
      return Object.assign(operator, pod, {
        async lead() {
          await handTo(name);
          operator.leader = true;
        },
        async askedAgain(times) {
          const target = operator.asked + times;
          await until(() => operator.asked >= target);
        },
        async exit() {
          server.close().closeAllConnections();
          await pod.remove();
        },
      });
    }
    let [leader, standby] = [await startOperator('operator-0'), await startOperator('operator-1')];
    await leader.lead();
    const finished = { labels: { app: 'billing-operator' }, ip: '127.0.0.1', phase: 'Failed' };
    await cluster.addPod('billing', 'evicted', {
      ...finished,
      ports: [{ name: 'metrics', containerPort: await listen(createServer()) }],
    });

    const account = await cluster.createWatcher(election);
    const daemon = await startDaemon({ elections: [{ ...election, interval: '100ms' }] }, cluster.inPod(account.token));
    await expect.poll(() => claims(daemon)).toEqual({ 'operator-0': 1, 'operator-1': 0 });
    const monitor = await startPrometheus({ targets: [daemon] });

    for (let restart = 0; restart < 20; restart++) {
      const replacement = await startOperator(`operator-${restart + 2}`);
      await standby.askedAgain(1);
      // The daemon's list of pods now predates the deletion.
      await leader.terminate();
      await handTo('');
      await standby.lead();
      await leader.askedAgain(6);
      if (restart % 10 === 0) await monitor.settle(2);
      await leader.exit();
      [leader, standby] = [standby, replacement];
    }
    await expect.poll(() => claims(daemon)).toEqual({ 'operator-20': 1, 'operator-21': 0 });
    await monitor.settle();
    // Twenty handovers in a minute do earn that warning.
    expect((await monitor.everFired()).filter((alert) => alert !== 'LeaderFlapping')).toEqual([]);
    const metrics = await daemon.metrics();
    expect(metrics.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
    expect(metrics.value('skewwatch_store_term')).toBe(21);
    expect(metrics.all('skewwatch_member_up')).toHaveLength(2);
    expect([...authorizations]).toEqual([undefined]);

    await standby.lead();
    await expect.poll(() => monitor.firing('MultipleLeaders')).toHaveLength(1);
    for (const process of [monitor, daemon]) await process.stop();
  });

  test("is another kind's store, and follows its service account's token as it rotates", async () => {
    const store = { kind: 'kubernetes', namespace: 'billing', lease: 'reports' };
    const handTo = await createLease(store.lease, 'a');
    const [old, fresh] = [await cluster.createWatcher(store), await cluster.createWatcher(store)];
    const port = await listen(createServer((_, response) => response.end('{"leader": true}')));
    const members = [{ name: 'a', url: `http://127.0.0.1:${port}/` }];
    const pod = cluster.inPod(old.token);
    const daemon = await startDaemon({ elections: [{ name: 'reports', kind: 'http', members, store }] }, pod);
    await expect.poll(() => holders(daemon)).toEqual(['a']);

    await old.remove();
    await expect.poll(() => daemon.value('skewwatch_store_up')).toBe(0);
    pod.rotate(fresh.token);
    await handTo('b');
    await expect.poll(() => daemon.value('skewwatch_member_stale', { member: 'a' })).toBe(1);
    expect(await holders(daemon)).toEqual(['b']);
    expect(daemon.output()).not.toContain(old.token);
    await daemon.stop();
  });

  test('gets in by a URL or a kubeconfig, which it reads again after a refusal', async () => {
    const lease = 'direct';
    await createLease(lease, 'a');
    const { token } = await cluster.createWatcher({ namespace: 'billing', lease });
    const held = { holders: ['a'], term: 0 };
    const byUrl = { lease, url: cluster.url, bearer_token: token };
    expect(await connectStore({ ...byUrl, tls: { ca_file: cluster.ca.ca_file } }).holding()).toEqual(held);
    await expect(connectStore(byUrl).holding()).rejects.toMatchObject({
      code: expect.stringMatching(/SIGNATURE|CERT/),
    });

    const kubeconfig_file = scratchFile('kubeconfig', cluster.kubeconfigText({ token: 'expired' }));
    const store = connectStore({ lease, kubeconfig_file });
    await expect(store.holding()).rejects.toMatchObject({ reason: 'unauthorized' });
    const base64 = (file) => readFileSync(file, 'base64');
    const { cert_file, key_file } = cluster.ca.issue('admin/O=system:masters');
    const user = { 'client-certificate-data': base64(cert_file), 'client-key-data': base64(key_file) };
    writeFileSync(
      kubeconfig_file,
      cluster.kubeconfigText(user, { 'certificate-authority-data': base64(cluster.ca.ca_file) }),
    );
    expect(await store.holding()).toEqual(held);
  });

  test('calls a Lease that nobody renews free', async () => {
    await createLease('abandoned', 'a', 1);
    const store = connectStore({ lease: 'abandoned', kubeconfig_file: cluster.adminKubeconfig });
    expect((await store.holding()).holders).toEqual(['a']);
    await expect.poll(async () => (await store.holding()).holders).toEqual([]);
  });

  test('says what to do about a missing Lease, a missing right and a bad selector', async () => {
    const { token } = await cluster.createAccount('billing', 'powerless');
    const [admin, powerless] = [cluster.adminKubeconfig, scratchFile('kubeconfig', cluster.kubeconfigText({ token }))];
    const holding = (kubeconfig_file) => connectStore({ lease: 'absent', kubeconfig_file }).holding();
    const list = (kubeconfig_file, selector) =>
      kindOf('election', 'kubernetes')
        .discover({ namespace: 'billing', api: { kubeconfig_file }, pods: { enabled: true, selector, port: 1 } })
        .list();
    await expect(holding(admin)).rejects.toThrow('there is no such Lease');
    await expect(holding(powerless)).rejects.toThrow('grant "get" on leases in the namespace billing');
    await expect(list(powerless, 'a=b')).rejects.toThrow('grant "list" on pods in the namespace billing');
    await expect(list(admin, 'a in b&watch=1')).rejects.toThrow('refused the label selector');
  });
});
