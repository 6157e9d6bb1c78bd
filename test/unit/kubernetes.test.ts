import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { limits } from '../../src/core/limits.ts';
import { Election } from '../../src/election/trackers/election.ts';
import { UnlistedLeaders } from '../../src/election/unlisted-leaders.ts';
import { ExecPlugin } from '../../src/systems/kubernetes/exec-plugin.ts';
import { readKubeconfig } from '../../src/systems/kubernetes/kubeconfig.ts';
import { LeaseTimer } from '../../src/systems/kubernetes/lease.ts';
import { NamedLease } from '../../src/systems/kubernetes/named-lease.ts';
import { Owners } from '../../src/systems/kubernetes/owners.ts';
import { plainMetrics } from '../../src/systems/kubernetes/pod.ts';
import { PodMembers } from '../../src/systems/kubernetes/pods.ts';
import { listen, scratchFile, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

describe('a Lease', () => {
  const lease = (renewTime, more = {}) => ({
    holderIdentity: 'a',
    leaseDurationSeconds: 15,
    leaseTransitions: 3,
    renewTime,
    ...more,
  });

  test('is timed from the renewal that was seen, whatever renewTime says', () => {
    const timer = new LeaseTimer();
    expect(timer.read(lease('2001-01-01T00:00:00Z'), 100, 100)).toEqual({ holders: ['a'], term: 3 });
    expect(timer.read(lease('1999-01-01T00:00:00Z'), 101, 101).leaseLeft).toBe(15);
    expect(timer.read(lease('1999-01-01T00:00:00Z'), 115, 115).leaseLeft).toBe(1);
    expect(timer.read(lease('1999-01-01T00:00:00Z'), 116, 116)).toEqual({ holders: [], term: 3 });
  });

  test('is not ended by a slow answer', () => {
    const timer = new LeaseTimer();
    timer.read(lease('x'), 0, 10);
    expect(timer.read(lease('x'), 20, 40).holders).toEqual(['a']);
  });

  test('has no known time left after a renewal that fell in a long blind spot', () => {
    const timer = new LeaseTimer();
    timer.read(lease('x'), 0, 0);
    expect(timer.read(lease('y'), 60, 60)).toEqual({ holders: ['a'], term: 3 });
  });

  test('is free once released, and never runs out if it has no duration', () => {
    const timer = new LeaseTimer();
    expect(timer.read(lease('x', { holderIdentity: '' }), 0, 0).holders).toEqual([]);
    timer.read({ holderIdentity: 'a' }, 1, 1);
    expect(timer.read({ holderIdentity: 'a' }, 1e6, 1e6).holders).toEqual(['a']);
  });

  test('names who released it, until that one has had time to exit or takes it again', () => {
    const releasers = (...reads) => {
      const timer = new LeaseTimer();
      return reads.map(([at, holderIdentity, leaseDurationSeconds = 15]) => {
        return timer.read({ holderIdentity, leaseDurationSeconds }, at, at).releasedBy ?? '-';
      });
    };
    expect(releasers([0, 'a'], [1, '', 1], [31, 'b'], [32, 'b'])).toEqual(['-', 'a', 'a', '-']);
    expect(releasers([0, 'a'], [1, '', 1], [2, 'a'], [3, 'b'])).toEqual(['-', 'a', '-', '-']);
    expect(releasers([0, 'a'], [1, ''], [2, 'b'])).toEqual(['-', '-', '-']);
  });

  test.each([
    ['cp-1_0b0c7a52-1f0e-4a53-9d55-7d1c2f3e4a5b', undefined, 'cp-1'],
    ['my_pod', undefined, 'my_pod'],
    ['web-0-external-controller', /^(.+)-external/, 'web-0'],
    ['other', /^(.+)-external/, 'other'],
  ])('held as %s with the pattern %s names %s', (holderIdentity, pattern, holder) => {
    expect(new LeaseTimer(pattern).read({ holderIdentity }, 0, 0).holders).toEqual([holder]);
  });
});

describe('pods', () => {
  const pod = (
    name,
    podIP,
    { grace = undefined, ports = [{ name: 'metrics', containerPort: 8080 }], ...spec } = {},
  ) => ({
    metadata: { name, uid: name, deletionGracePeriodSeconds: grace },
    spec: { nodeName: 'node-1', containers: [{ ports }], initContainers: [], ...spec },
    status: { podIP },
  });
  const members = (more = {}) => new PodMembers({ port: 'metrics', scheme: 'http', path: '/metrics', ...more });

  test('become members with their node, and the host name that they put in a Lease', () => {
    const long = `${'a'.repeat(62)}-bcd`;
    const pods = [
      pod('a', '10.0.0.1'),
      pod('b', 'fd00::2', { hostname: 'custom' }),
      pod('c', '10.0.0.3', { hostNetwork: true }),
      pod(long, '10.0.0.4'),
      pod('no-address', ''),
      pod('no-port', '10.0.0.5', { ports: [] }),
    ];
    expect(members({ loopback: true }).read(pods, 0)).toMatchObject([
      { name: 'a', url: 'http://10.0.0.1:8080/metrics', host: 'node-1', holder: 'a', leaving: false },
      { url: 'http://[fd00::2]:8080/metrics', holder: 'custom' },
      { url: 'http://127.0.0.1:8080/metrics', holder: 'node-1' },
      { name: long, holder: 'a'.repeat(62) },
    ]);
  });

  test.each([
    [{ name: 'metrics', containerPort: 8080 }, {}, { port: 8080 }],
    [{ name: 'http-prom', containerPort: 8080 }, {}, { port: 8080 }],
    [
      { name: 'web', containerPort: 80 },
      { 'prometheus.io/port': '9402', 'prometheus.io/path': '/m' },
      { port: 9402, path: '/m' },
    ],
    [{ name: 'web', containerPort: 80 }, {}, undefined],
    [{ name: 'https-metrics', containerPort: 8080 }, {}, undefined],
    [{ name: 'metrics', containerPort: 8443 }, {}, undefined],
    [{ name: 'metrics', containerPort: 8080 }, { 'prometheus.io/scheme': 'https' }, undefined],
    [{ name: 'metrics', containerPort: 8080 }, { 'prometheus.io/scrape': 'false' }, undefined],
  ])('with the port %j and the annotations %j serve plain metrics at %j', (port, annotations, served) => {
    expect(plainMetrics({ ...pod('a', '10.0.0.1', { ports: [port] }), metadata: { annotations } })).toEqual(served);
  });

  test('say so when none has the named port', () => {
    expect(() => members({ port: 'metrix' }).read([pod('a', '10.0.0.1')], 0)).toThrow(/pods\.port/);
  });

  test('are leaving only while a kubelet could still be stopping them', () => {
    const tracker = members();
    const leavingAt = (now) => tracker.read([pod('a', '10.0.0.1', { grace: 30 })], now)[0].leaving;
    expect([1000, 1060, 1061].map(leavingAt)).toEqual([true, true, false]);
  });

  test.each([1, -1])('that share an address count once, in either order (%i)', (order) => {
    const tracker = members();
    const pods = [pod('old', '10.0.0.1', { grace: 30 }), pod('new', '10.0.0.1')];
    if (order < 0) pods.reverse();
    expect(tracker.read(pods, 0)).toMatchObject([{ name: 'old', leaving: true }]);
    expect(tracker.read(pods, 100)).toMatchObject([{ name: 'new', leaving: false }]);
  });
});

describe("a holder's siblings", () => {
  const pod = (path, kind, owner, { hash = undefined, ...spec } = {}) => {
    const [namespace, name] = path.split('/');
    const ownerReferences = [{ kind, name: owner, controller: true }];
    return { metadata: { namespace, name, ownerReferences, labels: { 'pod-template-hash': hash } }, spec };
  };
  const onNode = (name, node) => pod(`system/${name}-${node}`, 'Node', node, { hostNetwork: true, nodeName: node });
  const owners = new Owners([
    pod('a/op-old-x', 'ReplicaSet', 'op-old', { hash: 'old' }),
    pod('a/op-new-y', 'ReplicaSet', 'op-new', { hash: 'new' }),
    pod('a/op-webhook-old-z', 'ReplicaSet', 'op-webhook-old', { hash: 'old' }),
    pod('a/web-0', 'StatefulSet', 'web'),
    pod('b/web-0', 'StatefulSet', 'web'),
    ...['cp1', 'cp2'].flatMap((node) => [onNode('scheduler', node), onNode('etcd', node)]),
  ]);
  const loosely = { otherNamespaces: true, suffixes: true };
  const operator = ['a/op-old-x', 'a/op-new-y'];

  test.each([
    ['op-old-x', 'a', {}, operator],
    ['op-old-x-external-controller', 'a', loosely, operator],
    ['op-old-x-external-controller', 'a', {}, []],
    ['op-old-x', 'system', loosely, operator],
    ['op-old-x', 'system', {}, []],
    ['web-0', 'b', loosely, ['b/web-0']],
    ['web-0', 'c', loosely, []],
    ['CP1.example.net', 'system', {}, ['system/scheduler-cp1', 'system/scheduler-cp2']],
  ])('of %s, seen from %s with %j, are %j', (holder, namespace, search, expected) => {
    const pods = owners.podsOf(owners.find(holder, { lease: 'scheduler', namespace, ...search })?.owner);
    expect(pods.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).toEqual(expected);
  });
});

test.each([
  ['K8S-Master01', ['k8s-master01', 'k8s-master02'], [true, false]],
  ['cp1.example.net', ['cp1', 'cp10'], [true, false]],
  ['cp1', ['cp1.example.net', 'cp2.example.net'], [true, false]],
  ['cp1.a.net', ['cp1.a.net', 'cp1', 'cp1.b.net'], [true, false, false]],
  ['10.0.0.1', ['10'], [false]],
  ['db1.example.net:5433', ['db1'], [false]],
])('the holder %s, among the hosts %j, is %j', (holder, hosts, expected) => {
  const election = new Election('e', { interval: 1 }, { now: () => 0 }, () => {});
  const members = hosts.map((host, index) => election.join({ name: `pod-${index}`, aliases: [host] }));
  expect(members.map((member) => election.isHolder(member, holder))).toEqual(expected);
});

test('a leader that is deleted by force is leaving for as long as a kubelet needs, and then counts', () => {
  const old = { name: 'web-0', holder: 'web-0', url: 'http://10.0.0.1/' };
  const next = { ...old, url: 'http://10.0.0.2/' };
  const unlisted = new UnlistedLeaders();
  expect(unlisted.update([old], [], 100)).toEqual([{ ...old, leaving: true }]);
  expect(unlisted.update([old], [next], 130)).toMatchObject([{ holder: 'web-0 (deleted)', leaving: true }]);
  expect(unlisted.update([old], [next], 131)).toEqual([{ ...old, name: 'web-0 (deleted)', leaving: false }]);
  expect(unlisted.update([old], [{ ...old, name: 'heir-of-the-address' }], 132)).toEqual([]);
});

test.each([
  ['malformed', '{"kind": "Status", "spec": {}}'],
  ['malformed', '<html>'],
  ['too_large', ' '.repeat(limits.replyBytes + 1)],
])('a reply that is no Lease is %s, and never a free Lease (%#)', async (reason, body) => {
  const url = `http://127.0.0.1:${await listen(createServer((_, response) => response.end(body)))}`;
  await expect(new NamedLease({ namespace: 'n', lease: 'l' }, { url }).poll()).rejects.toMatchObject({ reason });
});

const kubeconfig = (user) =>
  scratchFile(
    'kubeconfig',
    stringify({
      'current-context': 'one',
      contexts: ['one', 'two'].map((name) => ({ name, context: { cluster: name, user: 'me' } })),
      clusters: ['one', 'two'].map((name) => ({
        name,
        cluster: { server: `https://${name}.test/k8s`, 'certificate-authority': 'ca.crt' },
      })),
      users: [{ name: 'me', user }],
    }),
  );

test("a kubeconfig gives the chosen context, with paths relative to the file's folder", () => {
  const file = kubeconfig({ tokenFile: 'token' });
  writeFileSync(join(dirname(file), 'ca.crt'), 'the CA');
  expect(readKubeconfig(file).target.url).toBe('https://one.test/k8s');
  const { target, tls } = readKubeconfig(file, 'two');
  expect(target).toMatchObject({ url: 'https://two.test/k8s', bearer_token_file: join(dirname(file), 'token') });
  expect(String(tls().ca)).toBe('the CA');
});

test.each([
  ['was not found', 'no-such-program', []],
  ['failed (3)', 'sh', ['-c', 'echo hunter2 >&2; exit 3']],
  ['printed no ExecCredential', 'echo', ['hunter2']],
])('an exec command that %s is told of without its output', async (words, command, args) => {
  const error = await ExecPlugin.for({ apiVersion: 'v1', command, args }).credential().catch(String);
  expect(error).toContain(words);
  expect(error).not.toContain('hunter2');
});

const every = { leases: 'all', lease: undefined, namespace: undefined };

test.each([
  [{ lease: '../secrets/x' }, /lease: expected a Kubernetes name/],
  [{ holder_pattern: 'no group' }, /holder_pattern: expected a regular expression with a group/],
  [{ holder_pattern: '(a)\\' }, /holder_pattern: expected a regular expression with a group/],
  [{ pods: { selector: ' ', port: 80 } }, /selector: expected a label selector/],
  [{ pods: { port: '80' } }, /port: /],
  [{ pods: { this_node: true } }, /this_node: expected "selector"/],
  [{ lease: undefined }, /lease: expected the name of a Lease, or "leases: all"/],
  [{ leases: 'all' }, /lease: expected either this or "leases"/],
  [{ ...every, leases: 'any' }, /leases: expected "all", or a mapping/],
  [{ ...every, leases: { namespaces: ['a'] } }, /did you mean "namespace"/],
  [{ ...every, namespace: 'n' }, /namespace: expected it inside "leases"/],
  [{ ...every, pods: { preset: 'kubebuilder' } }, /pods: this preset sends pods a token/],
  [{ ...every, metric: 'leader' }, /metric: expected \{lease\} in it/],
  [{ ...every, members: [{ name: 'a', url: 'http://a/' }] }, /members: expected none/],
  [{ pods: { selector: 'a=b', port: 80, loopback: true } }, /loopback: expected "this_node: true"/],
  [{ api: { context: 'two' } }, /context: expected "kubeconfig_file"/],
  [{ api: { kubeconfig_file: 'absent' } }, /kubeconfig_file: cannot read kubeconfig_file \(ENOENT\)/],
  [{ api: { kubeconfig_file: scratchFile('k', 'token: "hunter2') } }, /: kubeconfig_file is not a kubeconfig/],
  [{ api: { kubeconfig_file: kubeconfig({}), context: 'three' } }, /lacks a valid context/],
  [{ api: { kubeconfig_file: kubeconfig({}), bearer_token: 'hunter2' } }, /bearer_token: expected either this or/],
  [{ api: { kubeconfig_file: kubeconfig({ as: 'hunter2' }) } }, /"as" in kubeconfig_file is not/],
])('config mistake %# is refused', async (mistake, message) => {
  const election = { name: 'e', kind: 'kubernetes', namespace: 'n', lease: 'l', ...mistake };
  const error = await loadConfig(scratchFile('config.yml', stringify({ elections: [election] }))).catch(String);
  expect(error).toMatch(message);
  expect(error).not.toContain('hunter2');
});
