import { z } from 'zod';
import { portField } from '../discovery/fields.ts';
import type { MemberSource } from '../election-kind.ts';
import { accessFields, section, text } from '../fields.ts';
import { apiFields, checkApi } from './api.ts';
import { objectName } from './lease.ts';
import { podSource } from './pods.ts';

/** Where a hub finds its agents' pods. The API server's access keys are kept apart, so that no pod gets them. */
export const agentPodsSchema = section({
  namespace: objectName,
  selector: text.regex(/\S/, 'expected a label selector such as app=skewwatch'),
  port: z
    .union([portField, text.regex(/[a-z]/)], 'expected a port number, or the name of a container port')
    .default(19_123),
  scheme: z.enum(['http', 'https']).default('http'),
  api: section({ ...apiFields, ...accessFields })
    .superRefine((api, context) => {
      const fault = checkApi(api);
      if (fault) context.addIssue({ code: 'custom', path: [fault[0]], message: fault[1] });
    })
    .optional(),
});

export const agentPods = ({ api = {}, ...pods }: z.infer<typeof agentPodsSchema>): MemberSource =>
  podSource({ ...pods, path: '/', this_node: false, loopback: false }, api);
