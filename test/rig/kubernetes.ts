import { randomUUID } from 'node:crypto';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { parse, stringify } from 'yaml';
import { certificateAuthority, openssl } from './certificates.ts';
import { etcd, startEtcd } from './etcd.ts';
import { conda } from './packages.ts';
import { freePort, onStop, scratchFile, scratchFolder, start } from './processes.ts';

const server = conda('kubernetes-server');

export const controlPlane = [server, etcd, openssl];

/** A real kube-apiserver with RBAC. It has no kubelet and no controllers: the test plays their part. */
export async function startKubernetes() {
  const store = await startEtcd();
  const ca = certificateAuthority();
  const serving = ca.issue();
  const adminToken = randomUUID();
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const apiserver = start(server.bin('kube-apiserver'), [
    `--etcd-servers=${store.url}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    `--secure-port=${port}`,
    `--tls-cert-file=${serving.cert_file}`,
    `--tls-private-key-file=${serving.key_file}`,
    `--client-ca-file=${ca.ca_file}`,
    `--token-auth-file=${scratchFile('tokens.csv', `${adminToken},admin,admin,system:masters\n`)}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://localhost',
    `--service-account-key-file=${serving.cert_file}`,
    `--service-account-signing-key-file=${serving.key_file}`,
    '--service-cluster-ip-range=10.0.0.0/24',
    '--disable-admission-plugins=ServiceAccount',
    '--endpoint-reconciler-type=none',
  ]);
  const dispatcher = new Agent({ connect: { ca: readFileSync(ca.ca_file) } });
  onStop(() => dispatcher.destroy());

  /** A request as the administrator. Throws unless it succeeds. */
  async function call(method, path, body = undefined) {
    const headers = {
      authorization: `Bearer ${adminToken}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    };
    const reply = await request(url + path, { method, headers, body: body && JSON.stringify(body), dispatcher });
    const text = await reply.body.text();
    if (reply.statusCode >= 300) throw new Error(`${method} ${path}: ${text}`);
    return text.startsWith('{') ? JSON.parse(text) : text;
  }
  await apiserver.until(() => call('GET', '/readyz'), 240_000);

  const kubeconfigText = (user, cluster = { 'certificate-authority': ca.ca_file }) =>
    stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      clusters: [{ name: 'test', cluster: { server: url, ...cluster } }],
      users: [{ name: 'test', user }],
    });
  const adminKubeconfig = scratchFile('kubeconfig', kubeconfigText({ token: adminToken }));

  const pods = (namespace) => `/api/v1/namespaces/${namespace}/pods`;
  const accounts = (namespace) => `/api/v1/namespaces/${namespace}/serviceaccounts`;
  const token = async (namespace, name) =>
    (await call('POST', `${accounts(namespace)}/${name}/token`, { spec: {} })).status.token;

  /** A new service account with no rights. */
  async function createAccount(namespace, name) {
    await call('POST', accounts(namespace), { metadata: { name } });
    return {
      subject: { kind: 'ServiceAccount', namespace, name },
      token: await token(namespace, name),
      remove: () => call('DELETE', `${accounts(namespace)}/${name}`),
    };
  }

  /** Gives a subject these rules: in one namespace, or with none in the whole cluster. */
  async function grant(subject, rules, namespace = undefined) {
    const base = `/apis/rbac.authorization.k8s.io/v1${namespace ? `/namespaces/${namespace}/` : '/cluster'}`;
    const metadata = { name: randomUUID() };
    await call('POST', `${base}roles`, { metadata, rules });
    const roleRef = { kind: namespace ? 'Role' : 'ClusterRole', ...metadata };
    await call('POST', `${base}rolebindings`, { metadata, roleRef, subjects: [subject] });
  }

  return {
    ...apiserver,
    etcdUrl: store.url,
    url,
    port,
    ca,
    call,
    token,
    grant,
    kubeconfigText,
    adminKubeconfig,
    /** What starts a daemon as if in a pod whose service account has that token. */
    inPod(firstToken) {
      const tokenFolder = scratchFolder();
      const rotate = (next) => writeFileSync(join(tokenFolder, 'token'), next);
      rotate(firstToken);
      copyFileSync(ca.ca_file, join(tokenFolder, 'ca.crt'));
      const place = '/var/run/secrets/kubernetes.io';
      const script = `mount -t tmpfs none /var/run && mkdir -p ${place} && ln -s "$0" ${place}/serviceaccount && exec "$@"`;
      return {
        rotate,
        wrapper: ['unshare', '--map-root-user', '--mount', 'sh', '-c', script, tokenFolder],
        env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port) },
      };
    },
    createNamespace: (name) => call('POST', '/api/v1/namespaces', { metadata: { name } }),
    createAccount,
    /** A new service account with just the rights that the docs give for this election or store. */
    async createWatcher({ namespace, lease, pods: selected = undefined }) {
      const account = await createAccount(namespace, `watcher-${randomUUID()}`);
      const rules = [
        { apiGroups: ['coordination.k8s.io'], resources: ['leases'], resourceNames: [lease], verbs: ['get'] },
        ...(selected ? [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }] : []),
      ];
      await grant(account.subject, rules, namespace);
      return account;
    },
    /** A new service account with just the rights that the docs give for `leases: all`. */
    async createClusterWatcher() {
      const account = await createAccount('default', `watcher-${randomUUID()}`);
      await grant(account.subject, [
        { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'list', 'watch'] },
        { apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch'] },
      ]);
      return account;
    },
    /** Makes a Lease. `hold` renews it, or hands it to another holder, `hold('')` clears the holder, and `release` does as client-go. */
    async addLease(namespace, name, holder, { seconds = 3600, labels = undefined } = {}) {
      const leases = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
      const spec = { holderIdentity: '', leaseDurationSeconds: seconds, leaseTransitions: 0 };
      const held = (next) => {
        if (next && spec.holderIdentity.split('_')[0] !== next) spec.leaseTransitions++;
        const renewTime = new Date().toISOString().replace('Z', '000Z');
        return Object.assign(spec, { holderIdentity: next && `${next}_${uuid}`, renewTime });
      };
      const uuid = randomUUID();
      await call('POST', leases, { metadata: { name, labels }, spec: held(holder) });
      return {
        hold: (next) => call('PATCH', `${leases}/${name}`, { spec: held(next) }),
        release: () => call('PATCH', `${leases}/${name}`, { spec: { ...held(''), leaseDurationSeconds: 1 } }),
        remove: () => call('DELETE', `${leases}/${name}`),
      };
    },
    /** Records a pod as a kubelet would. Nothing is started. */
    async addPod(namespace, name, { labels, ip, owner, phase = 'Running', ports = [], ...spec }) {
      const path = `${pods(namespace)}/${name}`;
      const containers = [{ name: 'main', image: 'none', ports }];
      const ownerReferences = owner && [{ apiVersion: 'v1', uid: randomUUID(), controller: true, ...owner }];
      await call('POST', pods(namespace), {
        metadata: { name, labels, ownerReferences },
        spec: { containers, ...spec },
      });
      await call('PATCH', `${path}/status`, { status: { phase, podIP: ip, podIPs: ip && [{ ip }] } });
      return { terminate: () => call('DELETE', path), remove: () => call('DELETE', `${path}?gracePeriodSeconds=0`) };
    },
    /** A real kube-scheduler that believes it runs on `node`, and wants a token for its metrics. */
    async startScheduler({ node, port: metricsPort }) {
      const flags = [
        ...['', 'authentication-', 'authorization-'].map((use) => `--${use}kubeconfig=${adminKubeconfig}`),
        '--authentication-skip-lookup',
        '--bind-address=127.0.0.1',
        `--secure-port=${metricsPort}`,
        '--leader-elect-lease-duration=12s',
      ];
      const named = ['--map-root-user', '--uts', 'sh', '-c', 'hostname "$0" && exec "$@"', node];
      const scheduler = start('unshare', [...named, server.bin('kube-scheduler'), ...flags]);
      await scheduler.until(() => /attempting to acquire leader lease/i.test(scheduler.output()));
      return scheduler;
    },
  };
}

export const exampleElection = (name) =>
  parse(readFileSync(new URL('../../docs/examples/kubernetes.yml', import.meta.url), 'utf8')).elections.find(
    (election) => election.name === name,
  );

/** A scheduler and its pod on each node, of which the first leads, and an account that may watch them. */
export async function startSchedulers(cluster, nodes, hostnameOf = (node) => node) {
  const schedulers = [];
  for (const node of nodes) {
    const port = await freePort();
    const scheduler = await cluster.startScheduler({ node: hostnameOf(node), port });
    if (node === nodes[0]) await scheduler.until(() => /successfully acquired lease/i.test(scheduler.output()));
    await cluster.addPod('kube-system', `kube-scheduler-${node}`, {
      labels: { component: 'kube-scheduler' },
      ip: '127.0.0.1',
      nodeName: node,
      hostNetwork: true,
      owner: { kind: 'Node', name: node },
      ports: [{ name: 'https', containerPort: port }],
    });
    schedulers.push({ ...scheduler, node, port });
  }
  const election = exampleElection('kube-scheduler');
  const account = await cluster.createWatcher(election);
  await cluster.grant(account.subject, [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }]);
  return { schedulers, election, account };
}
