import { z } from 'zod';
import type { MemberSource } from '../election-kind.ts';
import { section } from '../fields.ts';
import { apiSchema } from './api.ts';
import { labelSelector, objectName } from './lease.ts';
import { podPort, podSource } from './pods.ts';

/** Where a hub finds its agents' pods. */
export const agentPodsSchema = section({
  namespace: objectName,
  selector: labelSelector,
  port: podPort.default(19_123),
  scheme: z.enum(['http', 'https']).default('http'),
  api: apiSchema.optional(),
});

export const agentPods = ({ api = {}, ...pods }: z.infer<typeof agentPodsSchema>): MemberSource =>
  podSource({ ...pods, path: '/' }, api);
