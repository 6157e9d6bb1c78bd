import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { z } from 'zod';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration, Instant } from '../../core/time.ts';
import { addressOf } from '../discovery/address.ts';
import { pathField, portField } from '../discovery/fields.ts';
import type { Endpoint, MemberSource } from '../election-kind.ts';
import { section, text } from '../fields.ts';
import { type ApiConfig, KubernetesApi } from './api.ts';
import { objectName } from './lease.ts';

export const podsSchema = section({
  selector: text.regex(/\S/, 'expected a label selector such as app=billing'),
  namespace: objectName.optional(),
  port: z.union([portField, text.regex(/[a-z]/)], 'expected a port number, or the name of a container port'),
  scheme: z.enum(['http', 'https']).optional(),
  path: pathField.default('/metrics'),
  this_node: z.boolean().default(false),
  loopback: z.boolean().default(false),
}).refine((pods) => pods.this_node || !pods.loopback, {
  path: ['loopback'],
  error: 'expected "this_node: true" beside it: only pods on this node can be on its loopback',
});

type PodsConfig = z.infer<typeof podsSchema> & { namespace: string; scheme: string };

const containers = z
  .array(z.object({ ports: z.array(z.object({ name: z.string().optional(), containerPort: z.int() })).default([]) }))
  .default([]);

const podSchema = z.object({
  metadata: z.object({ name: objectName, uid: z.string(), deletionGracePeriodSeconds: z.number().optional() }),
  spec: z.object({
    nodeName: z.string().optional(),
    hostname: z.string().optional(),
    hostNetwork: z.boolean().optional(),
    containers,
    initContainers: containers,
  }),
  status: z.object({ podIP: z.string().default('') }),
});

const listSchema = z.object({ kind: z.literal('PodList'), items: z.array(podSchema) });

export type Pod = z.infer<typeof podSchema>;

/** The time that a kubelet may take to kill a pod whose grace period is over. */
const KILL_ALLOWANCE: Duration = 30;

/** What the pod's processes get as their host name, and so put in a Lease. */
function hostnameOf({ metadata, spec }: Pod): string | undefined {
  if (spec.hostNetwork) return spec.nodeName;
  return (spec.hostname ?? metadata.name).slice(0, 63).replace(/[.-]+$/, '');
}

/** Turns lists of running pods into members. */
export class PodMembers {
  #terminatingSince = new Map<string, Instant>();
  readonly #config: Pick<PodsConfig, 'port' | 'scheme' | 'path' | 'loopback'>;

  constructor(config: Pick<PodsConfig, 'port' | 'scheme' | 'path' | 'loopback'>) {
    this.#config = config;
  }

  read(pods: Pod[], now: Instant): Endpoint[] {
    const terminating = pods.filter((pod) => pod.metadata.deletionGracePeriodSeconds !== undefined);
    this.#terminatingSince = new Map(
      terminating.map(({ metadata: { uid } }) => [uid, this.#terminatingSince.get(uid) ?? now]),
    );
    const addressed = pods.filter((pod) => isIP(pod.status.podIP));
    const byUrl = new Map<string, Endpoint>();
    for (const pod of addressed) {
      const url = this.#urlOf(pod);
      if (url === undefined) continue;
      const leaving = this.#isLeaving(pod, now);
      const member = { name: pod.metadata.name, url, host: pod.spec.nodeName, holder: hostnameOf(pod), leaving };
      // A pod and its replacement can share an address, as on the host network. Only one process answers there:
      // the old one while it is leaving, and then the new one.
      const sameAddress = byUrl.get(url);
      if (!sameAddress || leaving || !(sameAddress.leaving || this.#terminatingSince.has(pod.metadata.uid)))
        byUrl.set(url, member);
    }
    if (byUrl.size === 0 && addressed.length > 0)
      throw new ProbeError('not_found', 'no selected pod has a container port of that name; check pods.port');
    return [...byUrl.values()];
  }

  /** A pod that outlives its grace period is on a node that has lost touch. It was never told to stop. */
  #isLeaving({ metadata: { uid, deletionGracePeriodSeconds: grace = 0 } }: Pod, now: Instant): boolean {
    const since = this.#terminatingSince.get(uid);
    return since !== undefined && now - since <= grace + KILL_ALLOWANCE;
  }

  #urlOf({ spec, status }: Pod): string | undefined {
    const { port, scheme, path, loopback } = this.#config;
    const declared = [...spec.containers, ...spec.initContainers].flatMap((container) => container.ports);
    const number = typeof port === 'number' ? port : declared.find(({ name }) => name === port)?.containerPort;
    if (number === undefined) return undefined;
    return `${scheme}://${addressOf(loopback && spec.hostNetwork ? '127.0.0.1' : status.podIP, number)}${path}`;
  }
}

export function podSource(config: PodsConfig, apiConfig: ApiConfig): MemberSource {
  const { namespace, selector, this_node } = config;
  const api = new KubernetesApi(apiConfig);
  const members = new PodMembers(config);
  // Readiness is not asked for: a leader that is not ready is the one to watch.
  const fields = ['status.phase=Running'];
  if (this_node) fields.push(`spec.nodeName=${process.env.SKEWWATCH_HOST || hostname()}`);
  const query = new URLSearchParams({ labelSelector: selector, fieldSelector: fields.join(',') });
  return {
    async list() {
      const { items } = await api.get({
        path: `/api/v1/namespaces/${namespace}/pods?${query}`,
        schema: listSchema,
        maxBytes: limits.largeReplyBytes,
        failures: {
          400: ['status', 'the API server refused the label selector; try pods.selector with kubectl get pods -l'],
          403: ['unauthorized', `not allowed to list pods; grant "list" on pods in the namespace ${namespace}`],
        },
      });
      return members.read(items, performance.now() / 1000);
    },
    close: () => api.close(),
  };
}
