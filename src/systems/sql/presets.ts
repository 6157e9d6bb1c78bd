import { createHash } from 'node:crypto';
import type { Duration } from '../../core/time.ts';
import type { Dialect } from './dialect.ts';

export interface LeaseQuery {
  sql: string;
  values: string[];
  /** The library leaves the row of a lock that it has released, so a lock with no row was never taken. */
  keepsRows?: true;
  /** The holder is a random id, unless the application has set one. */
  mayBeToken?: true;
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

/** Every lock of a ShedLock table. */
export const shedlockRows = ({ sql }: Dialect, table = 'shedlock'): string =>
  `SELECT name, locked_by AS holder, ${sql.secondsBetween(sql.utcNow, 'lock_until')} AS lease_left,
    ${sql.secondsBetween('locked_at', sql.utcNow)} AS lock_age, locked_at AS skewwatch_stamp FROM ${table}`;

/** The lease query for the table of each lock library. */
export const presets = {
  shedlock: (dialect, { lock, table }): LeaseQuery => ({
    sql: `${shedlockRows(dialect, table)} WHERE name = ${dialect.parameter(1)}`,
    values: [lock],
    keepsRows: true,
  }),

  spring({ sql, parameter }, { lock, table = 'INT_LOCK', region = 'DEFAULT', ttl }): LeaseQuery {
    const values = [springLockKey(lock), region];
    const row = `FROM ${table} WHERE LOCK_KEY = ${parameter(1)} AND REGION = ${parameter(2)}`;
    const columns = `RTRIM(CLIENT_ID) AS holder, ${sql.secondsBetween('CREATED_DATE', sql.utcNow)} AS lock_age`;
    const left = sql.secondsBetween(sql.utcNow, 'EXPIRED_AFTER');
    if (ttl === undefined) return { sql: `SELECT ${columns}, ${left} AS lease_left ${row}`, values, mayBeToken: true };
    // Older tables have no EXPIRED_AFTER, and renew CREATED_DATE. Where the table has the column, it alone is renewed.
    // The subquery takes the table's column if there is one, and otherwise the NULL of that name in the outer query.
    return {
      sql: `SELECT ${columns}, COALESCE(
          (SELECT ${left} FROM ${table} WHERE LOCK_KEY = held.held_key AND REGION = held.held_region),
          ${sql.secondsBetween(sql.utcNow, 'CREATED_DATE')} + ${ttl}) AS lease_left
        FROM (SELECT LOCK_KEY AS held_key, REGION AS held_region, CLIENT_ID, CREATED_DATE,
          NULLIF(CREATED_DATE, CREATED_DATE) AS EXPIRED_AFTER ${row}) AS held`,
      values,
      mayBeToken: true,
    };
  },

  skewwatch: ({ sql, parameter }, { lock, table = 'skewwatch_lease' }): LeaseQuery => ({
    sql: `SELECT holder, token AS term, ${sql.secondsBetween(sql.now, 'expires_at')} AS lease_left
      FROM ${table} WHERE name = ${parameter(1)}`,
    values: [lock],
    keepsRows: true,
  }),
} satisfies Record<string, (dialect: Dialect, lock: Lock) => LeaseQuery>;
