import { z } from 'zod';
import { type Collection, scopeOf } from './api.ts';

const optional = z.string().optional();

const containers = z
  .array(z.object({ ports: z.array(z.object({ name: optional, containerPort: z.int() })).default([]) }))
  .default([]);

/** Only these fields are kept, since a copy of every pod in the cluster can be in memory. */
const podSchema = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
    deletionGracePeriodSeconds: z.number().optional(),
    ownerReferences: z
      .array(z.object({ kind: z.string(), name: z.string(), controller: z.boolean().optional() }))
      .optional(),
    labels: z.object({ 'pod-template-hash': optional }).optional(),
    annotations: z
      .object({
        'prometheus.io/scrape': optional,
        'prometheus.io/scheme': optional,
        'prometheus.io/port': optional,
        'prometheus.io/path': optional,
      })
      .optional(),
  }),
  spec: z.object({
    nodeName: optional,
    hostname: optional,
    hostNetwork: z.boolean().optional(),
    containers,
    initContainers: containers,
  }),
  status: z.object({ podIP: z.string().default('') }),
});

export type Pod = z.infer<typeof podSchema>;

/** Readiness is not asked for: a leader that is not ready is the one to watch. */
export function runningPods(scope: { namespace?: string; selector?: string; node?: string }): Collection<Pod> {
  const { path, words } = scopeOf(scope.namespace);
  return {
    path: `/api/v1${path}/pods`,
    query: {
      fieldSelector: `status.phase=Running${scope.node === undefined ? '' : `,spec.nodeName=${scope.node}`}`,
      ...(scope.selector && { labelSelector: scope.selector }),
    },
    item: podSchema,
    failures: {
      400: ['status', 'the API server refused the label selector; try pods.selector with kubectl get pods -l'],
      403: [
        'unauthorized',
        `not allowed to list pods; grant "list" on pods in ${words}, and with "leases" also "watch"`,
      ],
    },
  };
}

/** What the pod's processes get as their host name, and so put in a Lease. */
export function hostnameOf({ metadata, spec }: Pod): string | undefined {
  if (spec.hostNetwork) return spec.nodeName;
  return (spec.hostname ?? metadata.name).slice(0, 63).replace(/[.-]+$/, '');
}

export const declaredPorts = ({ spec }: Pod) =>
  [...spec.containers, ...spec.initContainers].flatMap((container) => container.ports);

/** By convention these serve TLS, whatever the port is called. */
const TLS_PORTS = [443, 8443, 9443, 10_257, 10_259];

/** Where the pod says that it serves metrics without TLS: in Prometheus's annotations, or by a port's name. */
export function plainMetrics(pod: Pod): { port: number; path?: string } | undefined {
  const { annotations = {} } = pod.metadata;
  if (annotations['prometheus.io/scheme'] === 'https' || annotations['prometheus.io/scrape'] === 'false')
    return undefined;
  const annotated = Number(annotations['prometheus.io/port']);
  const named = declaredPorts(pod)
    .filter(({ name = '' }) => /metric|(^|-)prom/.test(name) && !/https|tls|secure/.test(name))
    .map(({ containerPort }) => containerPort);
  const port = [annotated, ...named].find(
    (each) => Number.isInteger(each) && each > 0 && each < 65_536 && !TLS_PORTS.includes(each),
  );
  const path = /^\/[\w./-]*$/.exec(annotations['prometheus.io/path'] ?? '')?.[0];
  return port === undefined ? undefined : { port, path };
}
