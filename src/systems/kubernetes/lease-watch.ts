import type { Duration, Instant } from '../../core/time.ts';
import type { Holding } from '../../election/model.ts';
import { type ApiConfig, type Collection, connectionKey, type KubernetesApi, scopeOf } from './api.ts';
import { type Lease, LeaseTimer, leaseSchema, releaseBetween } from './lease.ts';
import { Mirror, now } from './mirror.ts';

const GROUP = '/apis/coordination.k8s.io/v1';
/** A watch that has not delivered in this time what a direct read showed is started again. */
const LONGEST_LAG: Duration = 3;

export interface LeaseScope {
  namespace?: string;
  selector?: string;
}

/** Nodes and API servers each renew a Lease as a heartbeat. Those are no elections. */
function leasesIn({ namespace, selector }: LeaseScope): Collection<Lease> {
  const { path, words } = scopeOf(namespace);
  return {
    path: `${GROUP}${path}/leases`,
    query: {
      fieldSelector: 'metadata.namespace!=kube-node-lease',
      labelSelector: ['!apiserver.kubernetes.io/identity', ...(selector ? [selector] : [])].join(','),
    },
    item: leaseSchema,
    merge: (before, after) => {
      const release = releaseBetween(before.spec, after.spec, now()) ?? before.release;
      return release ? { ...after, release } : after;
    },
    failures: {
      400: ['status', 'the API server refused the label selector; try leases.selector with kubectl get leases -l'],
      403: ['unauthorized', `not allowed to watch Leases; grant "get", "list" and "watch" on leases in ${words}`],
    },
  };
}

const shared = new Map<string, { mirror: Mirror<Lease>; users: Set<LeaseWatches> }>();

/** One user's hold on the watches of Leases. All entries with the same way to the same API server share them. */
export class LeaseWatches {
  readonly #held = new Set<string>();
  readonly #config: ApiConfig;
  readonly #connection: string;

  constructor(config: ApiConfig) {
    this.#config = config;
    this.#connection = connectionKey(config);
  }

  of(scope: LeaseScope): Mirror<Lease> {
    const key = [this.#connection, scope.namespace, scope.selector].join('\n');
    const { mirror, users } = shared.getOrInsertComputed(key, () => ({
      mirror: new Mirror(this.#config, leasesIn(scope)),
      users: new Set(),
    }));
    users.add(this);
    this.#held.add(key);
    return mirror;
  }

  release(): void {
    for (const key of this.#held) {
      const watch = shared.get(key);
      if (!watch?.users.delete(this) || watch.users.size > 0) continue;
      watch.mirror.close();
      shared.delete(key);
    }
    this.#held.clear();
  }
}

/** Resource versions are integers of any length. */
const isOlder = (a: string, b: string) => a.length < b.length || (a.length === b.length && a < b);

/**
 * Follows one Lease. A watch's copy can lag, and a stale holder would blame the new leader. So the copy serves only
 * while nothing hangs on it, and the API server is asked before anything is concluded.
 */
export class LeaseReader {
  readonly timer: LeaseTimer;
  /** The last direct read, until the copy has caught up with it. */
  #ahead?: { version: string; since: Instant };
  readonly #namespace: string;
  readonly #name: string;

  constructor(namespace: string, name: string, holderPattern?: string) {
    this.timer = new LeaseTimer(holderPattern === undefined ? undefined : new RegExp(holderPattern));
    this.#namespace = namespace;
    this.#name = name;
  }

  /** Whether the copy will do: it is not behind a direct read, and does not show the Lease running low. */
  trusts({ metadata, spec, release }: Lease, at: Instant): boolean {
    this.timer.noteRelease(release);
    if (this.#ahead && !isOlder(metadata.resourceVersion, this.#ahead.version)) this.#ahead = undefined;
    return !this.#ahead && !this.timer.runsLow(spec, at);
  }

  /** Whether the copy, when `trusts` last saw it, had been behind for too long. It says so once. */
  findsWatchStuck(): boolean {
    if (!this.#ahead || now() - this.#ahead.since < LONGEST_LAG) return false;
    this.#ahead.since = now();
    return true;
  }

  /** A consistent read. */
  async ask(api: KubernetesApi): Promise<Holding> {
    const namespace = this.#namespace;
    const sent = now();
    const { metadata, spec } = await api.get({
      path: `${GROUP}/namespaces/${namespace}/leases/${encodeURIComponent(this.#name)}`,
      schema: leaseSchema,
      failures: {
        403: ['unauthorized', `not allowed to read the Lease; grant "get" on leases in the namespace ${namespace}`],
        404: ['not_found', `there is no such Lease; look for it with kubectl get leases -n ${namespace}`],
      },
    });
    const since = this.#ahead?.since ?? now();
    this.#ahead = { version: metadata.resourceVersion, since };
    return this.timer.read(spec, sent, now());
  }
}
