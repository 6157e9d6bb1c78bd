import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { asProbeError } from '../../core/failure.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { Holding } from '../../election/model.ts';
import type { Endpoint, FoundLock, LockSource } from '../election-kind.ts';
import { section } from '../fields.ts';
import { type ApiConfig, connectionKey, KubernetesApi } from './api.ts';
import { type Lease, labelSelector, objectName } from './lease.ts';
import { LeaseReader, type LeaseScope, LeaseWatches } from './lease-watch.ts';
import { Mirror, now } from './mirror.ts';
import { isNamed } from './named-lease.ts';
import { Owners } from './owners.ts';
import { type Pod, runningPods } from './pod.ts';
import type { PodAddress } from './pods.ts';
import { NO_POD, Siblings } from './siblings.ts';

export const leasesSchema = z.union(
  [z.literal('all'), section({ namespace: objectName.optional(), selector: labelSelector.optional() })],
  'expected "all", or a mapping with a "namespace", a label "selector" or both',
);

/** With more Leases than this running low at once, one list is cheaper than a read of each. */
const MOST_DIRECT_READS = 10;
/** A Lease that nobody has renewed for so long was left behind, as by an operator that was uninstalled. */
const LEFT_BEHIND_AFTER: Duration = 3600;
/** How long the first read waits for the pods. In a large cluster they come later. */
const FIRST_PODS_WAIT_MS = 10_000;

const NEVER_HELD = new ProbeError('no_holder', 'nobody has held it, so its pods cannot be found');
const PODS_PENDING = new ProbeError('pods_pending', 'the list of pods is still being read');

interface Settings {
  leases: z.infer<typeof leasesSchema>;
  holder_pattern?: string;
  /** How to ask the holders' pods. With none, they are not looked for. */
  pods?: PodAddress;
  /** A member is sent a secret, so a Lease must not lead us to a pod outside its own namespace. */
  sendsSecret: boolean;
}

interface Followed {
  reader: LeaseReader;
  siblings?: Siblings;
  members?: Endpoint[];
  noMembers?: ProbeError;
  /** What `members` was worked out from. */
  basis?: { holder?: string; owners: Owners };
  /** A Lease in another namespace has its name, or may have: a selector hides the others. */
  hasNamesake?: boolean;
}

/** Every Lease in a cluster, or those of one namespace or label, each with the pods that compete for it. */
export class AllLeases implements LockSource {
  readonly timeout: Duration = 30;
  readonly #followed = new Map<string, Followed>();
  readonly #scope: LeaseScope;
  readonly #watches: LeaseWatches;
  readonly #pods?: Mirror<Pod>;
  #owners?: { index: Owners; changes: number };
  #waitedForPods = false;
  readonly #api: KubernetesApi;
  readonly #connection: string;
  readonly #settings: Settings;

  constructor(settings: Settings, config: ApiConfig) {
    this.#scope = settings.leases === 'all' ? {} : settings.leases;
    this.#watches = new LeaseWatches(config);
    this.#pods = settings.pods && new Mirror(config, runningPods({ namespace: this.#scope.namespace }));
    this.#api = new KubernetesApi(config);
    this.#connection = connectionKey(config);
    this.#settings = settings;
  }

  async locks(inDoubt: ReadonlySet<string>): Promise<FoundLock[]> {
    const mirror = this.#watches.of(this.#scope);
    await Promise.all([mirror.ready(), this.#readPods()]);
    const at = now();
    const unsure = await this.#unsureIn(mirror, at);
    const locks: FoundLock[] = [];
    const byName = Map.groupBy(mirror.items.values(), ({ metadata }) => metadata.name);
    for (const [name, lease] of mirror.items) {
      if (isNamed(this.#connection, name)) continue;
      const followed = this.#followed.get(name) ?? this.#follow(name, lease);
      followed.hasNamesake = this.#scope.selector !== undefined || (byName.get(lease.metadata.name)?.length ?? 0) > 1;
      const doubted = inDoubt.has(name);
      const holding =
        doubted || unsure.has(name) ? await this.#ask(followed) : followed.reader.timer.read(lease.spec, at, at);
      if (!holding) continue;
      if (doubted) await this.#listMembers(followed);
      else this.#updateMembers(followed);
      locks.push(lockOf(name, followed, holding, at));
    }
    if (this.#followed.size > locks.length) {
      const present = new Set(locks.map(({ name }) => name));
      for (const name of this.#followed.keys()) if (!present.has(name)) this.#followed.delete(name);
    }
    return locks;
  }

  close(): void {
    this.#watches.release();
    this.#api.close();
    this.#pods?.close();
  }

  /** The Leases whose copies will not do. If they are many, or the watch is stuck, it lists again in their place. */
  async #unsureIn(mirror: Mirror<Lease>, at: Instant): Promise<Set<string>> {
    const unsure = new Set<string>();
    let stuck = false;
    for (const [name, lease] of mirror.items) {
      const reader = this.#followed.get(name)?.reader;
      if (!reader || reader.trusts(lease, at)) continue;
      unsure.add(name);
      if (reader.findsWatchStuck()) stuck = true;
    }
    if (!stuck && unsure.size <= MOST_DIRECT_READS) return unsure;
    await mirror.refresh();
    return new Set();
  }

  #follow(key: string, { metadata: { namespace, name } }: Lease): Followed {
    const { holder_pattern, pods, sendsSecret } = this.#settings;
    const search = { lease: name, namespace, otherNamespaces: !sendsSecret, suffixes: true };
    const followed = {
      reader: new LeaseReader(namespace, name, holder_pattern),
      siblings: pods && new Siblings(search, pods),
    };
    this.#followed.set(key, followed);
    return followed;
  }

  /** Undefined if the Lease has just been deleted. */
  #ask({ reader }: Followed): Promise<Holding | undefined> {
    return reader.ask(this.#api).catch((error) => (error.reason === 'not_found' ? undefined : Promise.reject(error)));
  }

  /** Leases are still watched while the pods cannot be. */
  async #readPods(): Promise<void> {
    if (!this.#pods) return;
    const started = this.#pods.ready().catch(() => {});
    if (!this.#waitedForPods) await Promise.race([started, sleep(FIRST_PODS_WAIT_MS, undefined, { ref: false })]);
    this.#waitedForPods = true;
    const { items, changes } = this.#pods;
    if (changes !== (this.#owners?.changes ?? 0)) this.#owners = { index: new Owners([...items.values()]), changes };
  }

  #updateMembers(followed: Followed): void {
    const { reader, siblings, basis } = followed;
    if (!siblings) return;
    const owners = this.#owners?.index;
    if (!owners) followed.noMembers = this.#pods?.failure ?? PODS_PENDING;
    else if (basis?.owners !== owners || basis.holder !== reader.timer.lastHolder || siblings.changesWithTime)
      this.#setMembers(followed, owners);
  }

  /** A pod that claims without the Lease may be terminating, and the copy may not know that yet. */
  async #listMembers(followed: Followed): Promise<void> {
    if (!followed.siblings) return;
    const { items } = await this.#api.list(runningPods({ namespace: followed.siblings.namespace }));
    this.#setMembers(followed, new Owners(items));
  }

  #setMembers(followed: Followed, owners: Owners): void {
    const holder = followed.reader.timer.lastHolder;
    followed.basis = this.#owners && { holder, owners: this.#owners.index };
    try {
      const members = followed.siblings?.read(holder, owners, followed.hasNamesake);
      if (!isDeepStrictEqual(members, followed.members)) followed.members = members;
      followed.noMembers = holder === undefined ? NEVER_HELD : NO_POD;
    } catch (error) {
      if (followed.members?.length) followed.members = [];
      followed.noMembers = asProbeError(error);
    }
  }
}

function lockOf(name: string, { reader, siblings, members, noMembers }: Followed, holding: Holding, at: Instant) {
  const { renewedAt = Number.NEGATIVE_INFINITY } = reader.timer;
  if (siblings) holding.holders = holding.holders.map((holder) => siblings.hostnameIn(holder));
  if (siblings && holding.releasedBy) holding.releasedBy = siblings.hostnameIn(holding.releasedBy);
  return { name, holding, members, noMembers, unused: at - renewedAt > LEFT_BEHIND_AFTER };
}
