import { ProbeError } from '../../core/probe.ts';
import type { Endpoint, MemberSource } from '../election-kind.ts';
import { type ApiConfig, KubernetesApi } from './api.ts';
import { now } from './mirror.ts';
import { type LeaseName, NamedLease } from './named-lease.ts';
import { Owners, type Search } from './owners.ts';
import { runningPods } from './pod.ts';
import { type PodAddress, PodMembers } from './pods.ts';

/** More than this is a DaemonSet or a large service, and to ask each pod every second is for the user to choose. */
const MOST_SIBLINGS = 16;

export const NO_POD = new ProbeError(
  'no_pod',
  'its holder matches no running pod; in an entry that names this Lease, set holder_pattern or pods.selector',
);
const TOO_MANY = new ProbeError(
  'too_many_pods',
  `its holder has more than ${MOST_SIBLINGS} siblings; in an entry that names this Lease, set pods.selector`,
);

/** The members of one Lease: its holder's pod, and the other pods of the same owner. */
export class Siblings {
  /** Remembered, since the holder's pod can be gone while its siblings compete. */
  #found?: { owner: string; hostname: string; holder: string };
  /** The holder before that, which may still be shutting down. */
  #former?: { hostname: string; holder: string };
  readonly #members: PodMembers;
  readonly #search: Search;

  constructor(search: Search, address: PodAddress) {
    this.#members = new PodMembers(address);
    this.#search = search;
  }

  get changesWithTime(): boolean {
    return this.#members.changesWithTime;
  }

  /** Where the pods were last found. */
  get namespace(): string {
    return this.#found?.owner.split('/')[0] ?? this.#search.namespace;
  }

  /** The host name of the holder's pod, by which a member is known. */
  hostnameIn(holder: string): string {
    return [this.#found, this.#former].find((each) => each?.holder === holder)?.hostname ?? holder;
  }

  /**
   * Throws a `ProbeError` that says why, if they cannot be found or asked. A copy of the workload in another namespace
   * can have the same pod names and gauge, and its leader would read as a second one of ours. So the search stays in
   * the Lease's namespace once it has found pods there, or if another Lease has the same name.
   */
  read(holder: string | undefined, owners: Owners, hasNamesake = false): Endpoint[] {
    if (holder === undefined) return [];
    const staysHome = hasNamesake || (this.#found !== undefined && this.namespace === this.#search.namespace);
    const found = owners.find(holder, staysHome ? { ...this.#search, otherNamespaces: false } : this.#search);
    if (found && holder !== this.#found?.holder) this.#former = this.#found;
    if (found) this.#found = { ...found, holder };
    if (!this.#found) throw NO_POD;
    const pods = owners.podsOf(this.#found.owner);
    if (pods.length > MOST_SIBLINGS) throw TOO_MANY;
    return this.#members.read(pods, now()).map((member) => ({ ...member, lease: this.#search.lease }));
  }
}

/** The holder of a named Lease, and its siblings in `namespace`. */
export function siblingSource(
  name: LeaseName,
  namespace: string,
  address: PodAddress,
  config: ApiConfig,
): MemberSource {
  const api = new KubernetesApi(config);
  const lease = new NamedLease(name, config);
  const siblings = new Siblings({ lease: name.lease, namespace }, address);
  return {
    async list() {
      await lease.holding();
      const { items } = await api.list(runningPods({ namespace }));
      return siblings.read(lease.lastHolder, new Owners(items));
    },
    close() {
      lease.close();
      api.close();
    },
  };
}
