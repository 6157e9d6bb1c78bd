import { electionKind, storeKind } from '../election-kind.ts';
import { accessFields, section } from '../fields.ts';
import { claimField, metricClaim } from '../metric/election.ts';
import type { System } from '../system.ts';
import { apiFields, checkApi } from './api.ts';
import { leaseFields, leaseStore } from './lease.ts';
import { podSource, podsSchema } from './pods.ts';

/** The election's own access keys are for the members. The API server's are kept apart, so that no pod gets them. */
const apiSchema = section({ ...apiFields, ...accessFields }).superRefine((api, context) => {
  const fault = checkApi(api);
  if (fault) context.addIssue({ code: 'custom', path: [fault[0]], message: fault[1] });
});

const election = electionKind({
  fields: { ...leaseFields, api: apiSchema.optional(), pods: podsSchema.optional(), metric: claimField.optional() },
  schemes: ['http', 'https'],
  interval: 1,
  fenced: false,
  largeReplies: true,
  storeNamesDeadHolder: true,
  check: ({ pods, discovery }) => (pods && discovery ? ['discovery', 'expected either this or "pods"'] : undefined),
  connect(member) {
    const source = metricClaim({
      ...member,
      metric: member.metric ?? `leader_election_master_status{name="${member.lease}"}`,
    });
    // A node is often registered under its full name while its processes know the short one.
    const aliases = (member.holder ?? member.name).split('.', 1);
    return { claim: async () => ({ ...(await source.claim()), aliases }), close: () => source.close() };
  },
  store: (config) => leaseStore(config, config.api ?? {}),
  discover: ({ pods, namespace, api = {}, tls }) =>
    pods &&
    podSource(
      { ...pods, namespace: pods.namespace ?? namespace, scheme: pods.scheme ?? (tls ? 'https' : 'http') },
      api,
    ),
});

const store = storeKind({
  fields: { ...leaseFields, ...apiFields },
  namesDeadHolder: true,
  check: checkApi,
  connect: (config) => leaseStore(config, config),
});

export const kubernetes: System = { election, store };
