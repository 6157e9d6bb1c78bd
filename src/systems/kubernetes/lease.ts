import { z } from 'zod';
import type { Instant } from '../../core/time.ts';
import type { Holding } from '../../election/model.ts';
import type { StoreSource } from '../election-kind.ts';
import { text } from '../fields.ts';
import { type ApiConfig, KubernetesApi } from './api.ts';

export const objectName = text.regex(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  'expected a Kubernetes name: lower-case letters, digits, "-" and "."',
);

function hasGroup(pattern: string): boolean {
  try {
    return (new RegExp(`${new RegExp(pattern).source}|`).exec('')?.length ?? 0) > 1;
  } catch {
    return false;
  }
}

export const leaseFields = {
  namespace: objectName,
  lease: objectName,
  holder_pattern: text.refine(hasGroup, "expected a regular expression with a group for the holder's name").optional(),
};

/** The control plane and controller-runtime hold a Lease as `<hostname>_<uuid>`. */
const HOSTNAME_AND_UUID = /^(.+)_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

const leaseSchema = z.object({
  kind: z.literal('Lease'),
  spec: z.object({
    holderIdentity: z.string().nullish(),
    leaseDurationSeconds: z.number().nullish(),
    leaseTransitions: z.number().nullish(),
    renewTime: z.string().nullish(),
  }),
});

type LeaseSpec = z.infer<typeof leaseSchema>['spec'];

/**
 * `renewTime` comes from the holder's wall clock, so its value is never used. Like client-go, this counts a lease from
 * the moment at which it saw the record change.
 */
export class LeaseTimer {
  #last?: { record: string; since: Instant; sawRenewal: boolean; askedAt: Instant };
  readonly #holderPattern: RegExp;

  constructor(holderPattern: RegExp = HOSTNAME_AND_UUID) {
    this.#holderPattern = holderPattern;
  }

  read(spec: LeaseSpec, sent: Instant, received: Instant): Holding {
    const { holderIdentity: identity, leaseDurationSeconds: duration } = spec;
    const record = JSON.stringify(spec);
    if (this.#last?.record !== record) {
      const sawRenewal = this.#last !== undefined && received - this.#last.askedAt < (duration ?? 0);
      this.#last = { record, since: received, sawRenewal, askedAt: sent };
    }
    this.#last.askedAt = sent;

    const term = spec.leaseTransitions ?? undefined;
    const left = duration ? duration - Math.max(0, sent - this.#last.since) : undefined;
    if (!identity || (left !== undefined && left <= 0)) return { holders: [], term };
    const holder = this.#holderPattern.exec(identity)?.[1] || identity;
    return { holders: [holder], term, leaseLeft: this.#last.sawRenewal ? left : undefined };
  }
}

export function leaseStore(
  { namespace, lease, holder_pattern }: z.infer<z.ZodObject<typeof leaseFields>>,
  apiConfig: ApiConfig,
): StoreSource {
  const api = new KubernetesApi(apiConfig);
  const timer = new LeaseTimer(holder_pattern === undefined ? undefined : new RegExp(holder_pattern));
  return {
    async holding() {
      const sent = performance.now() / 1000;
      const { spec } = await api.get({
        path: `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/${lease}`,
        schema: leaseSchema,
        failures: {
          403: ['unauthorized', `not allowed to read the Lease; grant "get" on leases in the namespace ${namespace}`],
          404: ['not_found', `there is no such Lease; look for it with kubectl get leases -n ${namespace}`],
        },
      });
      return timer.read(spec, sent, performance.now() / 1000);
    },
    close: () => api.close(),
  };
}
