import { z } from 'zod';
import { text } from '../fields.ts';
import { ttlKind } from '../ttl-kind.ts';
import { SqlClient } from './client.ts';
import type { Dialect } from './dialect.ts';
import { expiryRule } from './expiry-rule.ts';
import { tableName } from './fields.ts';
import { SqlTtlSource } from './ttl-source.ts';
import { urlFault } from './url-settings.ts';

/** PostgreSQL rounds such a time to the nearest second, so it errs both ways. */
const NEAREST_SECOND = /timestamp(tz)?\s*\(\s*0\s*\)/i;

/** Rows that are served while a predicate on `expires_at` holds. */
export const sqlTtl = (dialect: Dialect) =>
  ttlKind({
    fields: {
      column_type: z.enum(Object.keys(dialect.columnTypes)).optional(),
      now: text.optional(),
      predicate: text.regex(/\bexpires_at\b/i, 'expected a condition on the column expires_at').optional(),
    },
    canaryFields: { table: tableName.optional() },
    memberFields: dialect.listSources ? { writer: z.literal(true).optional() } : {},
    schemes: dialect.schemes,
    urlFault,
    deadlineClock: 'writer',
    grain: 1e-6,
    resolution: 0.002,
    canaryTtl: { default: 5, min: 1 },
    slack(store) {
      const { now, predicate } = expiryRule(dialect, store);
      const down = (expression: string) => (dialect.wholeSeconds.test(expression) ? 1 : 0);
      const nearest = (expression: string) => (!down(expression) && NEAREST_SECOND.test(expression) ? 0.5 : 0);
      const eitherWay = nearest(now) + nearest(predicate);
      return { early: down(now) + eitherWay, late: down(predicate) + eitherWay };
    },
    connect: (member) =>
      new SqlTtlSource(
        new SqlClient(dialect, member, member.canary ? 'write' : 'read'),
        expiryRule(dialect, member),
        member.canary?.table ?? 'skewwatch_canary',
        // A row written to a writable replica would be a transaction that its source lacks, and can break a failover.
        member.canary && !member.writer ? dialect.listSources : undefined,
      ),
  });
