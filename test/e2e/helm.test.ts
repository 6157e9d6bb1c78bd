import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { chart, helm, render, runHelm } from '../rig/helm.ts';
import { controlPlane, exampleElection, startKubernetes } from '../rig/kubernetes.ts';
import { listen, scratchFile } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(new URL(`../../${folder}`, import.meta.url)).filter((file) => file.endsWith(ending));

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

    const monitor = await get('apis/monitoring.coreos.com/v1', 'podmonitors/skewwatch');
    expect(monitor.metadata.labels.release).toBe('monitoring');
    for (const { metadata, spec } of [agent, observer.template]) {
      expect(metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
      expect(spec.containers[0].ports[0].name).toBe(monitor.spec.podMetricsEndpoints[0].port);
    }
  });

  test('carries the shipped rules and dashboards unchanged', async () => {
    const rule = await get('apis/monitoring.coreos.com/v1', 'prometheusrules/skewwatch');
    expect(rule.metadata.labels.release).toBe('monitoring');
    expect(rule.spec.groups).toEqual(
      filesIn('alerts', '.rules.yml').flatMap((file) => parse(read(`alerts/${file}`)).groups),
    );
    const { items } = await get('api/v1', 'configmaps?labelSelector=grafana_dashboard%3D1');
    expect(items).toHaveLength(5);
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
    ]) {
      expect(await allowed(...request), request.join(' ')).toBe(expected);
    }
  });

  test("the observer's config works with its service account", async () => {
    for (const { namespace, lease } of [store, exampleElection('billing-operator')]) {
      const leases = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
      await cluster.call('POST', leases, { metadata: { name: lease }, spec: { holderIdentity: 'a' } });
    }
    const { data } = await get('api/v1', 'secrets/skewwatch-observer');
    const config = parse(Buffer.from(data['skewwatch.yml'], 'base64').toString());
    const daemon = await startDaemon(config, cluster.inPod(await cluster.token('watch', 'skewwatch-observer')));
    await expect.poll(async () => (await daemon.metrics()).all('skewwatch_store_holder')).toHaveLength(2);
    await expect.poll(() => daemon.value('skewwatch_probe_success', { probe: 'discovery' })).toBe(1);
  });

  test('by default has no rights and no token, and flags and a config that the daemon takes', async () => {
    const objects = await render();
    expect(objects.filter(({ kind }) => /Role|StatefulSet/.test(kind))).toEqual([]);
    const { spec } = objects.find(({ kind }) => kind === 'DaemonSet').spec.template;
    expect(spec.automountServiceAccountToken).toBe(false);
    const { data } = objects.find(({ kind }) => kind === 'Secret');
    const file = scratchFile('skewwatch.yml', Buffer.from(data['skewwatch.yml'], 'base64'));
    const checked = await skewwatch([...spec.containers[0].args, `--config.file=${file}`, '--config.check']);
    expect(checked).toMatchObject({ code: 0 });
    expect(spec.containers[0].image).toBe(`registry.test/skewwatch:${JSON.parse(read('package.json')).version}`);
  });

  test('takes the output of `skewwatch rules` in place of the shipped rules', async () => {
    const file = (await skewwatch(['rules'])).stdout.replaceAll('critical', 'page');
    const objects = await render({ prometheusRule: { file } });
    expect(objects.find(({ kind }) => kind === 'PrometheusRule').spec).toEqual(parse(file));
  });

  test.each([
    [{ image: {} }, 'Set image.repository'],
    [{ agent: { config: { host: 'a' } } }, 'Leave host out'],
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
    const pods = Object.entries({ agent: 'skewwatch-x7k2p', observer: 'skewwatch-observer-0' }).map(([role, pod]) => ({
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
      ['node-1:19123', 'skewwatch-observer-0.skewwatch-observer.default.svc:19123'].map((instance) => ({
        job: 'skewwatch',
        cluster: 'prod',
        instance,
      })),
    );
  });
});
