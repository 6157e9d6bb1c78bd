import type { z } from 'zod';
import type { MemberSource } from '../election-kind.js';
import { period, section } from '../fields.js';

export const discoverySchema = section({ interval: period.default(10) });

export type DiscoveryConfig = z.infer<typeof discoverySchema>;

export function discoverMembers(_config: DiscoveryConfig, _schemes: readonly string[]): MemberSource {
  throw new Error('no discovery mechanism is configured');
}
