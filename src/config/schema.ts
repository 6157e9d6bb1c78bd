import { z } from 'zod';
import { clockSchema } from '../clock/config.ts';
import { limits } from '../core/limits.ts';
import { drillSchema } from '../drill/config.ts';
import { electionSchema } from '../election/config.ts';
import { agentsSchema } from '../fleet/config.ts';
import { name, section, uniqueNames } from '../systems/fields.ts';
import { ttlSchema } from '../ttl/config.ts';

export const configSchema = section({
  host: name.optional(),
  clock: clockSchema.prefault({}),
  agents: agentsSchema.optional(),
  elections: z.array(electionSchema).superRefine(uniqueNames).default([]),
  ttl: z.array(ttlSchema).superRefine(uniqueNames).default([]),
  /** Read only by `skewwatch drill`. */
  drill: drillSchema.optional(),
}).refine(
  ({ elections, ttl }) =>
    [...elections, ...ttl].reduce((sum, { members }) => sum + (members?.length ?? 0), 0) <= limits.members,
  `expected at most ${limits.members} members in all; share them among several daemons`,
);

export type Config = z.infer<typeof configSchema> & { host: string };
