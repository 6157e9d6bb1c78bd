import type { z } from 'zod';
import { SECRETS, spellings } from '../access.ts';
import { electionKind, storeKind } from '../election-kind.ts';
import type { Access } from '../fields.ts';
import { claimField, metricClaim } from '../metric/election.ts';
import type { System } from '../system.ts';
import { AllLeases, leasesSchema } from './all-leases.ts';
import { apiFields, apiSchema, checkApi, SERVICE_ACCOUNT_TOKEN } from './api.ts';
import { holderPattern, objectName } from './lease.ts';
import { NamedLease } from './named-lease.ts';
import { type PodAddress, podSource, podsSchema } from './pods.ts';
import { siblingSource } from './siblings.ts';

/** client-go's gauge. `{lease}` stands for the Lease's name. */
const GAUGE = 'leader_election_master_status{name="{lease}"}';

const fields = {
  namespace: objectName.optional(),
  lease: objectName.optional(),
  leases: leasesSchema.optional(),
  holder_pattern: holderPattern.optional(),
  api: apiSchema.optional(),
  pods: podsSchema.optional(),
  metric: claimField.optional(),
};

type Settings = z.infer<z.ZodObject<typeof fields>> & Access & { discovery?: unknown; store?: unknown };

const hasSecret = (access: Access) => SECRETS.flatMap(spellings).some((key) => access[key] !== undefined);

/** kubebuilder's scaffold serves metrics on 8443, signs its own certificate, and has the API server check the token. */
function addressOfPods(settings: Settings): PodAddress {
  const { pods, tls } = settings;
  if (pods?.preset !== 'kubebuilder') return { ...pods, scheme: pods?.scheme ?? (tls ? 'https' : 'http') };
  const access = {
    ...(!hasSecret(settings) && { bearer_token_file: SERVICE_ACCOUNT_TOKEN }),
    ...(!tls?.ca_file && { tls: { insecure_skip_verify: true } }),
  };
  return { ...pods, port: pods.port ?? 8443, scheme: pods.scheme ?? 'https', access };
}

function checkLeases({ leases, namespace, lease, store, pods, metric }: Settings): [string, string] | undefined {
  if (lease) return ['lease', 'expected either this or "leases"'];
  if (store) return ['store', 'expected either this or "leases"'];
  if (namespace) return ['namespace', 'expected it inside "leases", as in leases: { namespace: billing }'];
  if (pods?.selector || pods?.namespace)
    return ['pods', 'expected no "selector" or "namespace" beside "leases", whose pods are found from each holder'];
  if (pods?.preset && (leases === 'all' || !leases?.namespace))
    return ['pods', 'this preset sends pods a token, so expected "namespace" in "leases", or one named Lease'];
  if (metric && !metric.includes('{lease}'))
    return ['metric', `expected {lease} in it, or one Lease's gauge would be read for another: ${GAUGE}`];
  return undefined;
}

function check(settings: Settings): [key: string, message: string] | undefined {
  const { leases, namespace, lease, pods, discovery } = settings;
  if (leases) return checkLeases(settings);
  if (!lease) return ['lease', 'expected the name of a Lease, or "leases: all" in its place'];
  if (!namespace) return ['namespace', "expected the Lease's namespace"];
  return pods && discovery ? ['discovery', 'expected either this or "pods"'] : undefined;
}

const nameOf = ({ namespace = '', lease = '', holder_pattern }: Settings) => ({ namespace, lease, holder_pattern });

const election = electionKind({
  fields,
  schemes: ['http', 'https'],
  interval: 1,
  fenced: false,
  storeNamesDeadHolder: true,
  claimLingers: true,
  check,
  // The owner's pods are all that compete, however few they are.
  expectedMembers: ({ pods }) => (pods?.enabled && !pods.selector ? 1 : undefined),
  connect: (member) =>
    metricClaim({ ...member, metric: (member.metric ?? GAUGE).replaceAll('{lease}', member.lease ?? '') }),
  store(settings) {
    const lease = new NamedLease(nameOf(settings), settings.api ?? {});
    // An agent cannot see the next leader, whose claim is what shows a watch to be lagging.
    return settings.pods?.this_node ? { holding: () => lease.poll(), close: () => lease.close() } : lease;
  },
  discover(settings) {
    const { pods, api = {} } = settings;
    if (!pods?.enabled) return undefined;
    const name = nameOf(settings);
    const { selector, this_node, namespace = name.namespace } = pods;
    const address = addressOfPods(settings);
    return selector
      ? podSource({ ...address, namespace, selector, this_node }, api)
      : siblingSource(name, namespace, address, api);
  },
  locks(settings) {
    const { leases, holder_pattern, pods, tls, api = {} } = settings;
    const sendsSecret = hasSecret(settings) || pods?.preset !== undefined || tls?.cert_file !== undefined;
    const address = pods?.enabled === false ? undefined : addressOfPods(settings);
    return leases && new AllLeases({ leases, holder_pattern, pods: address, sendsSecret }, api);
  },
});

const store = storeKind({
  fields: { namespace: objectName, lease: objectName, holder_pattern: holderPattern.optional(), ...apiFields },
  namesDeadHolder: true,
  check: checkApi,
  connect: (config) => new NamedLease(config, config),
});

export const kubernetes: System = { election, store };
