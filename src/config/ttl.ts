import { z } from 'zod';
import { name, section } from '../systems/fields.js';
import { kinds } from '../systems/table.js';
import { byKind } from './by-kind.js';

export interface TtlConfig {
  name: string;
  kind: string;
  members: { name: string; url: string }[];
}

export const ttlSchema = byKind<TtlConfig>(
  kinds('ttl').map(([kindName, kind]) => section({ name, kind: z.literal(kindName), ...kind.fields })),
);
