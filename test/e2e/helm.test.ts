import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { chart, helm, render, runHelm } from '../rig/helm.ts';
import { controlPlane, exampleElection, startKubernetes } from '../rig/kubernetes.ts';
import { startMember } from '../rig/members.ts';
import { listen, scratchFile } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(new URL(`../../${folder}`, import.meta.url)).filter((file) => file.endsWith(ending));

const decoded = ({ data }) => Buffer.from(data['skewwatch.yml'], 'base64').toString();
const named = (objects, kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
const alertsIn = ({ groups }) => groups.flatMap(({ rules }) => rules.filter(({ alert }) => alert));
const inNamespace = (groups, namespace) =>
  groups.map((group) => ({
    ...group,
    rules: group.rules.map((rule) => (rule.alert ? { ...rule, labels: { namespace, ...rule.labels } } : rule)),
  }));

/** The operator's own definition is not to be had here. This one takes any content. */
const standIn = (kind, plural = `${kind.toLowerCase()}s`) => ({
  metadata: { name: `${plural}.monitoring.coreos.com` },
  spec: {
    group: 'monitoring.coreos.com',
    scope: 'Namespaced',
    names: { kind, plural },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

describeWith([helm, ...controlPlane], 'the Helm chart', () => {
  const store = { kind: 'kubernetes', namespace: 'default', lease: 'reports' };
  const values = {
    prometheusRelease: 'monitoring',
    agent: { config: { elections: [exampleElection('kube-scheduler')] } },
    observer: {
      enabled: true,
      config: { elections: [exampleElection('billing-operator'), { name: 'reports', kind: 'http', store }] },
      extraEnv: [{ name: 'NOTE', value: 'a: "b"\n# c' }],
    },
  };
  let cluster;
  const get = (api, path) => cluster.call('GET', `/${api}/namespaces/watch/${path}`);

  beforeAll(async () => {
    cluster = await startKubernetes();
    for (const kind of ['PodMonitor', 'PrometheusRule'])
      await cluster.call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', standIn(kind));
    for (const namespace of ['watch', 'billing']) await cluster.createNamespace(namespace);
    await cluster.until(async () => (await cluster.call('GET', '/apis/monitoring.coreos.com/v1')).resources[1]);
    await runHelm(['install', 'skewwatch', chart, '--namespace=watch'], values, cluster.adminKubeconfig);
  });

  test('puts an agent on every node, in pods that the API server accepts and the PodMonitor selects', async () => {
    const agent = (await get('apis/apps/v1', 'daemonsets/skewwatch')).spec.template;
    expect(agent.spec).toMatchObject({ hostNetwork: true, tolerations: [{ operator: 'Exists' }] });
    expect(agent.spec.containers[0].env).toMatchObject([
      { name: 'SKEWWATCH_HOST', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ]);
    const journal = agent.spec.volumes.find(({ name }) => name === 'journal');
    expect(journal.hostPath.path).toBe('/var/lib/skewwatch-agent/watch/skewwatch');
    const pod = { metadata: { ...agent.metadata, name: 'agent' }, spec: agent.spec };
    await cluster.call('POST', '/api/v1/namespaces/watch/pods?dryRun=All', pod);

    const observer = (await get('apis/apps/v1', 'statefulsets/skewwatch-observer')).spec;
    expect(observer.volumeClaimTemplates[0].metadata.name).toBe('journal');
    expect(observer.template.spec.containers[0].env).toContainEqual(values.observer.extraEnv[0]);

    const hub = (await get('apis/apps/v1', 'statefulsets/skewwatch-hub')).spec.template;
    expect(hub.spec.volumes).toContainEqual({ name: 'journal', emptyDir: {} });
    const hubPod = { metadata: { ...hub.metadata, name: 'hub' }, spec: hub.spec };
    await cluster.call('POST', '/api/v1/namespaces/watch/pods?dryRun=All', hubPod);

    const monitor = await get('apis/monitoring.coreos.com/v1', 'podmonitors/skewwatch');
    expect(monitor.metadata.labels.release).toBe('monitoring');
    for (const { metadata, spec } of [agent, hub, observer.template]) {
      expect(metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
      expect(spec.containers[0].ports[0].name).toBe(monitor.spec.podMetricsEndpoints[0].port);
    }
  });

  test('carries the shipped rules, each with the namespace, and the dashboards', async () => {
    const rule = await get('apis/monitoring.coreos.com/v1', 'prometheusrules/skewwatch');
    expect(rule.metadata.labels.release).toBe('monitoring');
    expect(rule.spec.groups).toEqual(
      inNamespace(
        filesIn('alerts', '.rules.yml').flatMap((file) => parse(read(`alerts/${file}`)).groups),
        'watch',
      ),
    );
    const { items } = await get('api/v1', 'configmaps?labelSelector=grafana_dashboard%3D1');
    expect(Object.assign({}, ...items.map(({ data }) => data))).toEqual(
      Object.fromEntries(filesIn('dashboards', '.json').map((file) => [file, read(`dashboards/${file}`)])),
    );
  });

  test('grants what the config needs and no more', async () => {
    async function allowed(account, verb, namespace, resource, name = '') {
      const asked = resource.startsWith('/')
        ? { nonResourceAttributes: { verb, path: resource } }
        : {
            resourceAttributes: {
              verb,
              namespace,
              resource,
              name,
              group: resource === 'leases' ? 'coordination.k8s.io' : '',
            },
          };
      const spec = { user: `system:serviceaccount:watch:${account}`, ...asked };
      return (await cluster.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status
        .allowed;
    }
    for (const [expected, ...request] of [
      [true, 'skewwatch', 'get', 'kube-system', 'leases', 'kube-scheduler'],
      [true, 'skewwatch', 'list', 'kube-system', 'pods'],
      [true, 'skewwatch', 'get', '', '/metrics'],
      [false, 'skewwatch', 'update', 'kube-system', 'leases', 'kube-scheduler'],
      [false, 'skewwatch', 'get', 'kube-system', 'leases', 'kube-controller-manager'],
      [false, 'skewwatch', 'list', 'billing', 'pods'],
      [false, 'skewwatch-observer', 'list', 'default', 'pods'],
      [false, 'skewwatch-observer', 'get', '', '/metrics'],
      [true, 'skewwatch-hub', 'watch', '', 'leases'],
      [true, 'skewwatch-hub', 'watch', '', 'pods'],
      [false, 'skewwatch-hub', 'update', 'billing', 'leases', 'billing-operator'],
      [false, 'skewwatch-hub', 'get', 'watch', 'secrets'],
      [false, 'skewwatch-hub', 'get', '', '/metrics'],
    ]) {
      expect(await allowed(...request), request.join(' ')).toBe(expected);
    }
  });

  test("the observer's config works with its service account", async () => {
    for (const { namespace, lease } of [store, exampleElection('billing-operator')]) {
      const leases = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
      await cluster.call('POST', leases, { metadata: { name: lease }, spec: { holderIdentity: 'a' } });
    }
    const config = parse(decoded(await get('api/v1', 'secrets/skewwatch-observer')));
    expect(config.clock).toEqual({ daemon: 'none' });
    const daemon = await startDaemon(config, cluster.inPod(await cluster.token('watch', 'skewwatch-observer')));
    await expect.poll(async () => (await daemon.metrics()).all('skewwatch_store_holder')).toHaveLength(2);
    await expect.poll(() => daemon.value('skewwatch_probe_success', { probe: 'discovery' })).toBe(1);
  });

  test("the hub, with its own config and rights, finds the agents' pods and every Lease", async () => {
    const { metadata, spec } = (await get('apis/apps/v1', 'daemonsets/skewwatch')).spec.template;
    const members = [await startMember('a', true), await startMember('b', true)];
    for (const { config } of members) {
      const agent = await startDaemon({
        host: config.name,
        elections: [{ name: 'db', kind: 'http', members: [config] }],
      });
      const ports = [{ ...spec.containers[0].ports[0], containerPort: agent.port, hostPort: undefined }];
      await cluster.addPod('watch', `skewwatch-${config.name}`, { labels: metadata.labels, ip: '127.0.0.1', ports });
    }
    const lease = { metadata: { name: 'mailer' }, spec: { holderIdentity: 'mailer-0', leaseDurationSeconds: 15 } };
    await cluster.call('POST', '/apis/coordination.k8s.io/v1/namespaces/billing/leases', lease);

    const { args } = (await get('apis/apps/v1', 'statefulsets/skewwatch-hub')).spec.template.spec.containers[0];
    const hub = await startDaemon(parse(decoded(await get('api/v1', 'secrets/skewwatch-hub'))), {
      ...cluster.inPod(await cluster.token('watch', 'skewwatch-hub')),
      args: args.filter((flag) => flag.startsWith('--web.external-url')),
    });
    await expect.poll(() => hub.value('skewwatch_agents', { state: 'up' })).toBe(2);
    await expect
      .poll(async () => (await hub.metrics()).all('skewwatch_overlap_age_seconds')[0]?.labels)
      .toMatchObject({
        election: 'db',
        members: 'a, b',
        url: expect.stringContaining('http://127.0.0.1:19123/#overlap='),
      });
    await expect
      .poll(async () => JSON.stringify(await (await fetch(`${hub.url}/api/v1/status`)).json()))
      .toContain('k8s/billing/mailer');
    expect(hub.output()).not.toMatch(/level=(warn|error).*(not allowed|unauthorized)/);
  });

  test('by default only the hub has rights, and the daemon takes the flags and config of each', async () => {
    const objects = await render();
    expect(objects.filter(({ kind }) => kind === 'ClusterRole')).toHaveLength(1);
    for (const { rules = [], subjects = [] } of objects) {
      for (const { name } of subjects) expect(name).toBe('skewwatch-hub');
      for (const { verbs } of rules) expect(['get', 'list', 'watch']).toEqual(expect.arrayContaining(verbs));
    }
    for (const [kind, name, hasToken] of [
      ['DaemonSet', 'skewwatch', false],
      ['StatefulSet', 'skewwatch-hub', true],
    ]) {
      const { spec } = named(objects, kind, name).spec.template;
      expect(spec.automountServiceAccountToken).toBe(hasToken);
      const file = scratchFile('skewwatch.yml', decoded(named(objects, 'Secret', name)));
      const checked = await skewwatch([...spec.containers[0].args, `--config.file=${file}`, '--config.check']);
      expect(checked).toMatchObject({ code: 0 });
      expect(spec.containers[0].image).toBe(`registry.test/skewwatch:${JSON.parse(read('package.json')).version}`);
    }
  });

  test.each([
    [{ leases: false }, ['Role default']],
    [{ leases: { namespace: 'billing' } }, ['Role billing', 'Role default']],
    [{ enabled: false }, []],
  ])('a hub with %j needs no right in the whole cluster', async (hub, roles) => {
    const granted = (await render({ hub })).filter(({ kind }) => kind.endsWith('Role'));
    expect(granted.map(({ kind, metadata }) => `${kind} ${metadata.namespace}`).sort()).toEqual(roles);
  });

  test('lets the kubebuilder preset read /metrics, and `pods: {}` list pods', async () => {
    const elections = [exampleElection('memcached-operator'), { ...exampleElection('billing-operator'), pods: {} }];
    const objects = await render({ hub: { enabled: false }, observer: { enabled: true, config: { elections } } });
    const roles = objects.filter(({ kind }) => kind.endsWith('Role'));
    const rulesIn = (namespace) => roles.find(({ metadata }) => metadata.namespace === namespace)?.rules;
    expect(rulesIn(undefined)).toEqual([{ nonResourceURLs: ['/metrics'], verbs: ['get'] }]);
    expect(rulesIn('billing')).toContainEqual({ apiGroups: [''], resources: ['pods'], verbs: ['list'] });
  });

  test("adds the user's own sources, elections and storage to the hub's", async () => {
    const config = { agents: { urls: ['http://db-1:19123'] }, elections: [exampleElection('billing-operator')] };
    const hub = {
      config,
      leases: { selector: 'team=a' },
      agents: { kubernetes: { scheme: 'https' } },
      storage: { size: '2Gi' },
    };
    const objects = await render({ hub });
    const text = decoded(named(objects, 'Secret', 'skewwatch-hub'));
    expect(parse(text)).toMatchObject({
      agents: [{ kubernetes: { namespace: 'default', scheme: 'https' } }, config.agents],
      elections: [config.elections[0], { name: 'k8s', leases: hub.leases }],
    });
    expect(await skewwatch([`--config.file=${scratchFile('hub.yml', text)}`, '--config.check'])).toMatchObject({
      code: 0,
    });
    const { volumeClaimTemplates, template } = named(objects, 'StatefulSet', 'skewwatch-hub').spec;
    expect(volumeClaimTemplates[0].spec.resources.requests.storage).toBe('2Gi');
    expect(template.spec.volumes.map(({ name }) => name)).toEqual(['config']);
  });

  test('two hubs follow each other, so that they give an overlap on a Lease one id', async () => {
    const objects = await render({ hub: { replicas: 2 } });
    const [{ kubernetes }] = parse(decoded(named(objects, 'Secret', 'skewwatch-hub'))).agents;
    const { labels } = named(objects, 'StatefulSet', 'skewwatch-hub').spec.template.metadata;
    expect(Object.entries(labels).map((pair) => pair.join('='))).toContain(kubernetes.selector);
  });

  test('points every link at the addresses that it is given', async () => {
    const urls = { skewwatch: 'https://ops.example.net/skew/', grafana: 'https://grafana.example.net' };
    const objects = await render({ urls, prometheusRule: { alertLabels: { namespace: 'sre' } } });
    for (const { alert, labels, annotations } of alertsIn(named(objects, 'PrometheusRule', 'skewwatch').spec)) {
      expect(labels.namespace).toBe('sre');
      expect(annotations.runbook_url).toBe(`https://ops.example.net/skew/runbooks/${alert}.md`);
      expect(annotations.dashboard_url).toMatch(/^https:\/\/grafana\.example\.net\/d\/skewwatch-\w+/);
    }
    for (const { spec } of [named(objects, 'StatefulSet', 'skewwatch-hub'), named(objects, 'DaemonSet', 'skewwatch')])
      expect(spec.template.spec.containers[0].args).toContain(`--web.external-url=${urls.skewwatch}`);
  });

  test('takes the output of `skewwatch rules` in place of the shipped rules', async () => {
    const file = (await skewwatch(['rules', '--runbook-url=https://wiki.example.net'])).stdout.replaceAll(
      'critical',
      'page',
    );
    const objects = await render({ prometheusRule: { file }, urls: { skewwatch: 'https://other.example.net' } });
    expect(objects.find(({ kind }) => kind === 'PrometheusRule').spec.groups).toEqual(
      inNamespace(parse(file).groups, 'default'),
    );
  });

  test.each([
    [{ image: {} }, 'Set image.repository'],
    [{ agent: { config: { host: 'a' } } }, 'Leave host out'],
    [{ urls: { grafana: 'grafana.example.net' } }, 'urls.grafana must be an address'],
    [{ observer: { config: { elections: [] } } }, 'set observer.enabled'],
    [{ prometheusRule: { file: 'kind: PrometheusRule' } }, 'it has no groups'],
  ])('refuses the values %j', async (mistake, message) => {
    await expect(render(mistake)).rejects.toThrow(message);
  });
});

describeWith([helm, prometheus], "the chart's PodMonitor", () => {
  test("gives targets labels that outlive their pods, and keeps the user's relabelings", async () => {
    const endpoint = { relabelings: [{ targetLabel: 'cluster', replacement: 'prod' }] };
    const objects = await render({ observer: { enabled: true }, podMonitor: { endpoint } });
    const [{ relabelings }] = objects.find(({ kind }) => kind === 'PodMonitor').spec.podMetricsEndpoints;
    const address = `127.0.0.1:${await listen(createServer((_, response) => response.end()))}`;
    const pods = Object.entries({
      agent: 'skewwatch-x7k2p',
      hub: 'skewwatch-hub-0',
      observer: 'skewwatch-observer-0',
    }).map(([role, pod]) => ({
      targets: [address],
      labels: {
        pod,
        __meta_kubernetes_pod_name: pod,
        __meta_kubernetes_pod_node_name: 'node-1',
        __meta_kubernetes_pod_label_app_kubernetes_io_component: role,
      },
    }));
    const relabel_configs = relabelings.map(({ sourceLabels, targetLabel, ...rest }) => ({
      source_labels: sourceLabels,
      target_label: targetLabel,
      ...rest,
    }));
    const scrape_configs = [{ job_name: 'skewwatch', static_configs: pods, relabel_configs }];
    const server = await startPrometheus({ targets: pods, rules: [], config: { scrape_configs } });
    const labels = (await server.api('targets')).activeTargets.map((target) => target.labels);
    expect(labels.sort((a, b) => a.instance.localeCompare(b.instance))).toEqual(
      [
        'node-1:19123',
        'skewwatch-hub-0.skewwatch-hub.default.svc:19123',
        'skewwatch-observer-0.skewwatch-observer.default.svc:19123',
      ].map((instance) => ({
        job: 'skewwatch',
        cluster: 'prod',
        instance,
      })),
    );
  });
});
