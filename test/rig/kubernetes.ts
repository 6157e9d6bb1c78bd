import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'undici';
import { stringify } from 'yaml';
import { certificateAuthority, openssl } from './certificates.js';
import { etcd, startEtcd } from './etcd.js';
import { conda } from './packages.js';
import { freePort, onStop, scratchFile, start } from './processes.js';

const server = conda('kubernetes-server');

export const controlPlane = [server, etcd, openssl];

/** A real kube-apiserver with RBAC. It has no kubelet and no controllers: the test plays their part. */
export async function startKubernetes() {
  const store = await startEtcd();
  const ca = certificateAuthority();
  const serving = ca.issue('localhost', 'DNS:localhost,IP:127.0.0.1,IP:127.0.0.2,IP:127.0.0.3');
  const adminToken = randomUUID();
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const tlsFlags = [`--tls-cert-file=${serving.cert_file}`, `--tls-private-key-file=${serving.key_file}`];
  const apiserver = start(server.bin('kube-apiserver'), [
    `--etcd-servers=${store.url}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    `--secure-port=${port}`,
    ...tlsFlags,
    `--client-ca-file=${ca.ca_file}`,
    `--token-auth-file=${scratchFile('tokens.csv', `${adminToken},admin,admin,system:masters\n`)}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://localhost',
    `--service-account-key-file=${serving.key_file}`,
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
    url,
    port,
    ca,
    call,
    token,
    grant,
    kubeconfigText,
    adminKubeconfig,
    createNamespace: (name) => call('POST', '/api/v1/namespaces', { metadata: { name } }),
    /** A new service account with no rights. */
    async createAccount(namespace, name) {
      await call('POST', accounts(namespace), { metadata: { name } });
      return {
        subject: { kind: 'ServiceAccount', namespace, name },
        token: await token(namespace, name),
        remove: () => call('DELETE', `${accounts(namespace)}/${name}`),
      };
    },
    /** Records a pod as a kubelet would. Nothing is started. */
    async addPod(namespace, name, { labels, ip, phase = 'Running', ports = [], ...spec }) {
      const path = `${pods(namespace)}/${name}`;
      const containers = [{ name: 'main', image: 'none', ports }];
      await call('POST', pods(namespace), { metadata: { name, labels }, spec: { containers, ...spec } });
      await call('PATCH', `${path}/status`, { status: { phase, podIP: ip, podIPs: ip && [{ ip }] } });
      return { terminate: () => call('DELETE', path), remove: () => call('DELETE', `${path}?gracePeriodSeconds=0`) };
    },
    /** A real kube-scheduler that believes it runs on `node`, and wants a token for its metrics. */
    async startScheduler({ node, ip, port: metricsPort, args = [] }) {
      const flags = [
        ...['', 'authentication-', 'authorization-'].map((use) => `--${use}kubeconfig=${adminKubeconfig}`),
        '--authentication-skip-lookup',
        `--bind-address=${ip}`,
        `--secure-port=${metricsPort}`,
        ...tlsFlags,
        ...args,
      ];
      const named = ['--map-root-user', '--uts', 'sh', '-c', 'hostname "$0" && exec "$@"', node];
      const scheduler = start('unshare', [...named, server.bin('kube-scheduler'), ...flags]);
      await scheduler.until(() => /attempting to acquire leader lease/i.test(scheduler.output()));
      return scheduler;
    },
  };
}
