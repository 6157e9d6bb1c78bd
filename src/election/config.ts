import { z } from 'zod';
import { type Routing, routingLabels } from '../core/routing.ts';
import type { Duration } from '../core/time.ts';
import { byKind } from '../systems/by-kind.ts';
import { type DiscoveryConfig, discoverySchemaFor } from '../systems/discovery/index.ts';
import type { ElectionKind, Endpoint, LockSource } from '../systems/election-kind.ts';
import {
  type Access,
  accessFields,
  duration,
  name,
  period,
  section,
  text,
  uniqueNames,
  url,
} from '../systems/fields.ts';
import { routingFields } from '../systems/routing-fields.ts';
import { kindOf, kinds } from '../systems/table.ts';

export type MemberConfig = Endpoint & Access;

export type StoreConfig = Access & {
  kind: string;
  interval?: Duration;
  longest_hold?: Duration;
  [field: string]: unknown;
};

/** The kind's own fields stand beside these. */
export type ElectionConfig = Access &
  Routing & {
    name: string;
    kind: string;
    interval: Duration;
    timeout: Duration;
    max_gap?: Duration;
    shortest_tenure: Duration;
    claim_lag: Duration;
    fenced: boolean;
    resigns_within?: Duration;
    expected_members: number;
    normally_free: boolean;
    lease_margin?: Duration;
    members: MemberConfig[];
    discovery?: DiscoveryConfig;
    store?: StoreConfig;
    [field: string]: unknown;
  };

/** Where the locks come from, if this entry stands for many. */
export const lockSourceOf = (config: ElectionConfig): LockSource | undefined =>
  config.store
    ? kindOf('store', config.store.kind).locks?.(config.store)
    : kindOf('election', config.kind).locks?.(config);

export const probeLabels = (config: ElectionConfig) => ({ ...routingLabels(config), election: config.name });

const routing = routingFields([
  'MultipleLeaders',
  'StaleLeader',
  'SupersededLeader',
  'NoLeader',
  'LeaderUnknown',
  'LeaderUnreachable',
  'ElectionUnderwatched',
  'ElectionUnbracketed',
  'DetectionFloorHigh',
  'LeaseMarginUnmeasured',
  'LeaderFlapping',
  'TermWentBackward',
  'StoreConflict',
  'LeaseMarginLow',
  'LockTimeWrong',
  'LockHeldTooLong',
  'LockRenewedLate',
  'LockNotFound',
  'SkewwatchBlind',
]);

const storeSchema = byKind(
  kinds('store').map(([kindName, kind]) =>
    section({
      kind: z.literal(kindName),
      interval: period.optional(),
      longest_hold: duration.refine((seconds) => seconds > 0, 'expected more than 0s').optional(),
      ...accessFields,
      ...kind.fields,
    }).superRefine((store, context) => {
      const fault = kind.check?.(store);
      if (fault) context.addIssue({ code: 'custom', path: [fault[0]], message: fault[1] });
    }),
  ),
);

function schemaFor(kindName: string, kind: ElectionKind) {
  const member = section({
    name,
    url: url(kind.schemes, kind.urlFault),
    host: name.optional(),
    holder: text.optional(),
    ...accessFields,
  });
  return section({
    name,
    kind: z.literal(kindName),
    interval: period.default(kind.interval),
    timeout: period.default(2),
    max_gap: period.optional(),
    shortest_tenure: duration.default(3),
    claim_lag: duration.default(kind.claimLag ?? 0),
    fenced: z.boolean().default(kind.fenced),
    resigns_within: period.optional(),
    expected_members: z.int().min(0).optional(),
    normally_free: z.boolean().default(false),
    lease_margin: period.optional(),
    ...routing,
    members: z.array(member).superRefine(uniqueNames).default([]),
    discovery: discoverySchemaFor(kind.schemes, kind.urlFault).optional(),
    store: storeSchema.optional(),
    ...accessFields,
    ...kind.fields,
  }).superRefine((parsed, context) => {
    const election = parsed as ElectionConfig;
    const standsForMany = lockSourceOf(election) !== undefined;
    election.expected_members ??= standsForMany ? 0 : (kind.expectedMembers?.(election) ?? 2);
    if (standsForMany && (election.members.length > 0 || election.discovery)) {
      context.addIssue({
        code: 'custom',
        path: [election.discovery ? 'discovery' : 'members'],
        message: 'expected none, since this entry stands for many locks; give a lock with members an entry of its own',
      });
    }
    if (election.members.length === 0 && !election.discovery && !election.store && !kind.discover) {
      context.addIssue({
        code: 'custom',
        path: ['members'],
        message: 'expected at least one member, or "discovery", or a "store"',
      });
    }
    const fault = kind.check?.(election);
    if (fault) context.addIssue({ code: 'custom', path: [fault[0]], message: fault[1] });
    const names = new Map<string, string>();
    election.members.forEach((member, index) => {
      const address = URL.canParse(member.url) ? new URL(member.url).href : member.url;
      const twin = names.get(address);
      const message = `the same URL as "${twin}"; one server under two names would read as two leaders`;
      if (twin !== undefined) context.addIssue({ code: 'custom', path: ['members', index, 'url'], message });
      names.set(address, member.name);
    });
    if (election.resigns_within !== undefined && !election.fenced)
      context.addIssue({ code: 'custom', path: ['resigns_within'], message: 'expected "fenced: true" beside it' });
    if (election.max_gap !== undefined && election.max_gap <= election.interval) {
      context.addIssue({
        code: 'custom',
        path: ['max_gap'],
        message: 'expected more than "interval", or no two answers could ever be joined',
      });
    }
  });
}

export const electionSchema = byKind<ElectionConfig>(
  kinds('election').map(([kindName, kind]) => schemaFor(kindName, kind)),
);
