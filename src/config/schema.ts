import { z } from 'zod';
import { limits } from '../model/limits.js';
import { name, section, uniqueNames } from '../systems/fields.js';
import { clockSchema } from './clock.js';
import { electionSchema } from './election.js';
import { ttlSchema } from './ttl.js';

export const configSchema = section({
  host: name.optional(),
  clock: clockSchema.prefault({}),
  elections: z.array(electionSchema).superRefine(uniqueNames).default([]),
  ttl: z.array(ttlSchema).superRefine(uniqueNames).default([]),
}).refine(
  ({ elections, ttl }) =>
    [...elections, ...ttl].reduce((sum, { members }) => sum + (members?.length ?? 0), 0) <= limits.members,
  `expected at most ${limits.members} members in all; share them among several daemons`,
);

export type Config = z.infer<typeof configSchema> & { host: string };
