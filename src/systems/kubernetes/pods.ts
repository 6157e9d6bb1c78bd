import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Instant } from '../../core/time.ts';
import { KILL_ALLOWANCE } from '../../election/model.ts';
import { addressOf } from '../discovery/address.ts';
import { pathField, portField } from '../discovery/fields.ts';
import type { Endpoint, MemberSource } from '../election-kind.ts';
import { type Access, section } from '../fields.ts';
import { type ApiConfig, KubernetesApi } from './api.ts';
import { labelSelector, objectName } from './lease.ts';
import { now } from './mirror.ts';
import { declaredPorts, hostnameOf, type Pod, plainMetrics, runningPods } from './pod.ts';

export const podPort = z.union(
  [portField, z.string().regex(/[a-z]/)],
  'expected a port number, or the name of a container port',
);

export const podsSchema = section({
  enabled: z.boolean().default(true),
  preset: z.enum(['kubebuilder']).optional(),
  selector: labelSelector.optional(),
  namespace: objectName.optional(),
  port: podPort.optional(),
  scheme: z.enum(['http', 'https']).optional(),
  path: pathField.optional(),
  this_node: z.boolean().default(false),
  loopback: z.boolean().default(false),
})
  .refine((pods) => pods.this_node || !pods.loopback, {
    path: ['loopback'],
    error: 'expected "this_node: true" beside it: only pods on this node can be on its loopback',
  })
  .refine((pods) => pods.selector || !pods.this_node, {
    path: ['this_node'],
    error: 'expected "selector" beside it: the holder, whose siblings would be watched, can be on another node',
  });

/** How a pod becomes a member. With no port, it is asked where it says that it serves plain metrics. */
export interface PodAddress {
  port?: number | string;
  scheme: string;
  path?: string;
  loopback?: boolean;
  access?: Access;
}

/** Turns lists of running pods into members. */
export class PodMembers {
  #terminatingSince = new Map<string, Instant>();
  readonly #config: PodAddress;

  constructor(config: PodAddress) {
    this.#config = config;
  }

  /** Whether the same pods could read otherwise later, as a grace period runs out. */
  get changesWithTime(): boolean {
    return this.#terminatingSince.size > 0;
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
      const { name, uid } = pod.metadata;
      const member = { ...this.#config.access, name, url, host: pod.spec.nodeName, holder: hostnameOf(pod), leaving };
      // A pod and its replacement can share an address, as on the host network. Only one process answers there:
      // the old one while it is leaving, and then the new one.
      const sameAddress = byUrl.get(url);
      if (!sameAddress || leaving || !(sameAddress.leaving || this.#terminatingSince.has(uid))) byUrl.set(url, member);
    }
    if (byUrl.size > 0 || addressed.length === 0) return [...byUrl.values()];
    if (this.#config.port !== undefined)
      throw new ProbeError('not_found', 'no selected pod has a container port of that name; check pods.port');
    throw new ProbeError(
      'no_port',
      'its pods declare no plain metrics port; in an entry that names this Lease, set pods.port or pods.preset',
    );
  }

  /** A pod that outlives its grace period is on a node that has lost touch. It was never told to stop. */
  #isLeaving({ metadata: { uid, deletionGracePeriodSeconds: grace = 0 } }: Pod, now: Instant): boolean {
    const since = this.#terminatingSince.get(uid);
    return since !== undefined && now - since <= grace + KILL_ALLOWANCE;
  }

  #urlOf(pod: Pod): string | undefined {
    const { port, scheme, path, loopback } = this.#config;
    const declared = port === undefined ? plainMetrics(pod) : undefined;
    const number =
      typeof port === 'string'
        ? declaredPorts(pod).find(({ name }) => name === port)?.containerPort
        : (port ?? declared?.port);
    if (number === undefined) return undefined;
    const host = loopback && pod.spec.hostNetwork ? '127.0.0.1' : pod.status.podIP;
    return `${scheme}://${addressOf(host, number)}${path ?? declared?.path ?? '/metrics'}`;
  }
}

/** The pods that a label selector picks. */
export function podSource(
  config: PodAddress & { namespace: string; selector: string; this_node?: boolean },
  apiConfig: ApiConfig,
): MemberSource {
  const api = new KubernetesApi(apiConfig);
  const members = new PodMembers(config);
  const pods = runningPods({
    ...config,
    node: config.this_node ? process.env.SKEWWATCH_HOST || hostname() : undefined,
  });
  return { list: async () => members.read((await api.list(pods)).items, now()), close: () => api.close() };
}
