import { createHash } from 'node:crypto';
import type { Duration } from '../../core/time.ts';
import type { Dialect } from './dialect.ts';

export interface LeaseQuery {
  sql: string;
  values: string[];
}

interface Lock {
  lock: string;
  table?: string;
  region?: string;
  ttl?: Duration;
}

/** Spring keeps a name that is a UUID, and turns any other into Java's `UUID.nameUUIDFromBytes`. */
export function springLockKey(name: string): string {
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(name)) return name.toLowerCase();
  const bytes = createHash('md5').update(name).digest();
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x30, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** The lease query for the table of each lock library. */
export const presets = {
  shedlock: ({ sql, parameter }, { lock, table = 'shedlock' }) => ({
    sql: `SELECT locked_by AS holder, ${sql.secondsBetween(sql.utcNow, 'lock_until')} AS lease_left
      FROM ${table} WHERE name = ${parameter(1)}`,
    values: [lock],
  }),

  spring({ sql, parameter }, { lock, table = 'INT_LOCK', region = 'DEFAULT', ttl }) {
    // Tables without EXPIRED_AFTER record the last renewal, and the lifetime is known only to the application.
    const left =
      ttl === undefined
        ? sql.secondsBetween(sql.utcNow, 'EXPIRED_AFTER')
        : `${sql.secondsBetween(sql.utcNow, 'CREATED_DATE')} + ${ttl}`;
    return {
      sql: `SELECT RTRIM(CLIENT_ID) AS holder, ${left} AS lease_left
        FROM ${table} WHERE LOCK_KEY = ${parameter(1)} AND REGION = ${parameter(2)}`,
      values: [springLockKey(lock), region],
    };
  },

  skewwatch: ({ sql, parameter }, { lock, table = 'skewwatch_lease' }) => ({
    sql: `SELECT holder, token AS term, ${sql.secondsBetween(sql.now, 'expires_at')} AS lease_left
      FROM ${table} WHERE name = ${parameter(1)}`,
    values: [lock],
  }),
} satisfies Record<string, (dialect: Dialect, lock: Lock) => LeaseQuery>;
