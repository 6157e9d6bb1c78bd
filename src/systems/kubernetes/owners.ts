import { hostnameOf, type Pod } from './pod.ts';

/** The pods of one workload share this. It outlasts a rolling update, so the old pods and the new are siblings. */
function ownerOf({ metadata: { namespace, name, ownerReferences, labels } }: Pod): string {
  const owner = ownerReferences?.find(({ controller }) => controller);
  if (!owner) return `${namespace}/Pod/${name}`;
  const without = (text: string, suffix = '') =>
    text.endsWith(`-${suffix}`) ? text.slice(0, -suffix.length - 1) : text;
  // A static pod is named `<manifest>-<node>`, and a Deployment's ReplicaSet `<deployment>-<hash>`.
  if (owner.kind === 'Node') return `${namespace}/Node/${without(name, owner.name)}`;
  return `${namespace}/${owner.kind}/${without(owner.name, labels?.['pod-template-hash'])}`;
}

const shortName = (hostname: string) => hostname.toLowerCase().replace(/^([a-z][^.]*)\..*/, '$1');

export interface Search {
  lease: string;
  namespace: string;
  /** Where no pod of that namespace fits, one of another may. */
  otherNamespaces?: boolean;
  /** The holder may go on after its pod's host name, as in `web-0-external-controller`. */
  suffixes?: boolean;
}

/** Finds the workload that holds a Lease. */
export class Owners {
  readonly #byHostname: Map<string, Pod[]>;
  readonly #byOwner: Map<string, Pod[]>;

  constructor(pods: Pod[]) {
    this.#byHostname = Map.groupBy(pods, (pod) => shortName(hostnameOf(pod) ?? ''));
    this.#byOwner = Map.groupBy(pods, ownerOf);
  }

  podsOf(owner: string): Pod[] {
    return this.#byOwner.get(owner) ?? [];
  }

  /** The holder's owner, and its pod's host name. Undefined if no pod fits, or pods of several owners do. */
  find(holder: string, { lease, namespace, otherNamespaces, suffixes }: Search) {
    const separators = suffixes ? [...holder.matchAll(/[-_:@]/g)].map(({ index }) => index) : [];
    for (const end of [holder.length, ...separators.reverse()]) {
      const named = this.#byHostname.get(shortName(holder.slice(0, end))) ?? [];
      const local = named.filter(({ metadata }) => metadata.namespace === namespace);
      const candidates = local.length > 0 || !otherNamespaces ? local : named;
      // All the pods on a node's own network have its host name, so only the Lease's name tells them apart.
      const fitting = candidates.filter(({ metadata, spec }) => !spec.hostNetwork || metadata.name.startsWith(lease));
      const [pod, ...others] = fitting.length > 0 ? fitting : candidates;
      if (!pod) continue;
      const owner = ownerOf(pod);
      return others.every((other) => ownerOf(other) === owner) ? { owner, hostname: hostnameOf(pod) ?? '' } : undefined;
    }
    return undefined;
  }
}
