import { z } from 'zod';
import { formatDuration } from '../core/duration.ts';
import type { Routing } from '../core/routing.ts';
import type { Duration } from '../core/time.ts';
import { byKind } from '../systems/by-kind.ts';
import type { Endpoint } from '../systems/election-kind.ts';
import { type Access, accessFields, duration, name, period, section, uniqueNames, url } from '../systems/fields.ts';
import { routingFields } from '../systems/routing-fields.ts';
import { kinds } from '../systems/table.ts';
import type { Slack, TtlKind } from '../systems/ttl-kind.ts';
import type { Contract } from './model.ts';

/** The kind's own fields stand beside these. */
export type TtlConfig = Access &
  Routing & {
    name: string;
    kind: string;
    interval: Duration;
    timeout: Duration;
    contract?: { max_early?: Duration; max_late?: Duration; tolerance?: Duration };
    canary?: { ttl: Duration; interval?: Duration; [field: string]: unknown };
    members: (Endpoint & Access & Record<string, unknown>)[];
    [field: string]: unknown;
  };

const DEFAULT_TOLERANCE: Duration = 0.25;
const MOST_CANARIES_ALIVE = 20;

/** A contract that names one limit has no other. One that names neither allows what a healthy store does. */
export function contractOf({ contract = {} }: TtlConfig, slack: Slack): Contract {
  const { max_early: early, max_late: late, tolerance = DEFAULT_TOLERANCE } = contract;
  return early === undefined && late === undefined
    ? { early: slack.early, late: slack.routinelyLate ?? slack.late, tolerance }
    : { early, late, tolerance };
}

type Fault = [path: string[], message: string];

function* faultsOf(store: TtlConfig, kind: TtlKind): Generator<Fault> {
  const own = kind.check?.(store);
  if (own) yield [own[0].split('.'), own[1]];
  if (store.members.length === 0 && !kind.discover?.(store)) yield [['members'], 'expected at least one member'];
  const slack = kind.slack(store);
  for (const direction of ['early', 'late'] as const) {
    if ((store.contract?.[`max_${direction}`] ?? Number.POSITIVE_INFINITY) >= slack[direction]) continue;
    const least = formatDuration(slack[direction]);
    yield [
      ['contract', `max_${direction}`],
      `expected at least ${least}: a healthy ${store.kind} store can be that ${direction}, so it cannot meet this contract`,
    ];
  }
  const { ttl, interval } = store.canary ?? {};
  if (ttl === undefined) return;
  if (ttl < kind.canaryTtl.min) yield [['canary', 'ttl'], `expected at least ${formatDuration(kind.canaryTtl.min)}`];
  if (interval !== undefined && interval < ttl / MOST_CANARIES_ALIVE)
    yield [['canary', 'interval'], `expected at least "ttl" divided by ${MOST_CANARIES_ALIVE}`];
}

const contract = section({
  max_early: duration.optional(),
  max_late: duration.optional(),
  tolerance: duration.optional(),
});

const routing = routingFields(['TTLExpiresEarly', 'TTLExpiresLate', 'TTLSkewPredicted', 'TTLMeasurementBlind']);

function schemaFor(kindName: string, kind: TtlKind) {
  const member = section({
    name,
    url: url(kind.schemes, kind.urlFault),
    host: name.optional(),
    ...accessFields,
    ...kind.memberFields,
  });
  const canary = section({
    ttl: period.default(kind.canaryTtl.default),
    interval: period.optional(),
    ...kind.canaryFields,
  });
  return section({
    name,
    kind: z.literal(kindName),
    interval: period.default(5),
    timeout: period.default(2),
    contract: contract.optional(),
    ...routing,
    canary: canary.optional(),
    members: z.array(member).superRefine(uniqueNames).default([]),
    ...accessFields,
    ...kind.fields,
  }).superRefine((store, context) => {
    // A value that failed its own check is not fit to be handed to the kind.
    if (context.issues.length > 0) return;
    for (const [path, message] of faultsOf(store as TtlConfig, kind))
      context.addIssue({ code: 'custom', path, message });
  });
}

export const ttlSchema = byKind<TtlConfig>(kinds('ttl').map(([kindName, kind]) => schemaFor(kindName, kind)));
