import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Holding } from '../../election/model.ts';
import { type FoundLock, storeKind } from '../election-kind.ts';
import { period, text, url } from '../fields.ts';
import { SqlClient } from './client.ts';
import type { Dialect, Row } from './dialect.ts';
import { tableName } from './fields.ts';
import { type LeaseQuery, presets, shedlockRows } from './presets.ts';
import { urlFault } from './url-settings.ts';

const MAX_ROWS = 100;
const MAX_LOCKS = 2000;
const MAX_HOLDER_LENGTH = 512;

/**
 * As a subquery, the user's text can only be one SELECT. The outer join gives a row even when the lock is free, so
 * that the server's role and the query's columns are always seen.
 */
const wrap = ({ sql }: Dialect, query: string, most: number) =>
  `SELECT lease.*, ${sql.writable} AS skewwatch_writable FROM (SELECT 1 AS one) AS one
  LEFT JOIN (\n${query.replace(/;\s*$/, '')}\n) AS lease ON TRUE LIMIT ${most + 1}`;

function numberIn(row: Row, column: string, expected: string): number | undefined {
  const value = row[column];
  if (value === undefined || value === null) return undefined;
  if (value.trim() !== '' && Number.isFinite(Number(value))) return Number(value);
  throw new ProbeError('malformed', `the query's column "${column}" is not ${expected}; convert it in the query`);
}

function greatest(values: (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? Math.max(...known) : undefined;
}

function readHolding(rows: Row[], { keepsRows, mayBeToken }: Partial<LeaseQuery> = {}): Holding {
  if (rows[0]?.holder === undefined) throw new ProbeError('malformed', 'the query has no column "holder"; add one');
  if (rows[0].skewwatch_writable !== '1') {
    throw new ProbeError('replica', "the server is read-only, so its lease may be out of date; give the primary's URL");
  }
  if (rows.length > MAX_ROWS || rows.some((row) => (row.holder?.length ?? 0) > MAX_HOLDER_LENGTH)) {
    throw new ProbeError(
      'too_large',
      `the query gives over ${MAX_ROWS} rows, or a holder of over ${MAX_HOLDER_LENGTH} characters; select one lock`,
    );
  }
  const leases = rows.map((row) => ({
    holder: row.holder ?? '',
    term: numberIn(row, 'term', 'a number'),
    left: numberIn(row, 'lease_left', 'a number of seconds'),
    age: numberIn(row, 'lock_age', 'a number of seconds'),
  }));
  const active = leases.filter(({ holder, left }) => holder !== '' && (left === undefined || left > 0));
  const hasNoRow = rows.every((row) =>
    Object.entries(row).every(([column, value]) => value === null || column === 'skewwatch_writable'),
  );
  return {
    holders: [...new Set(active.map(({ holder }) => holder))].sort(),
    term: greatest(leases.map(({ term }) => term)),
    leaseLeft: greatest(active.map(({ left }) => left)),
    age: (active[0] ?? leases[0])?.age,
    stamp: rows[0].skewwatch_stamp ?? undefined,
    missing: hasNoRow ? (keepsRows ? 'never_taken' : 'maybe_free') : undefined,
    mayBeToken,
  };
}

function readLocks(rows: Row[]): FoundLock[] {
  if (rows.length > MAX_LOCKS)
    throw new ProbeError(
      'too_large',
      `the table has over ${MAX_LOCKS} locks; name those to watch, or give a view as "table"`,
    );
  const locks = Map.groupBy(rows, ({ name }) => name)
    .entries()
    // A job's lock is free between its runs.
    .map(([name, own]) => ({ name: name ?? '', holding: readHolding(own, { keepsRows: true }), unused: true }))
    .filter(({ name }) => name !== '')
    .toArray();
  if (locks.length > 0) return locks;
  throw new ProbeError('not_found', "the table has no rows; check the URL's database, unless no lock was ever taken");
}

/** A lease table, read with the user's query or a preset's. */
export const sqlStore = (dialect: Dialect) =>
  storeKind({
    fields: {
      url: url(dialect.schemes, urlFault),
      query: text.optional(),
      preset: z.enum(Object.keys(presets) as (keyof typeof presets)[]).optional(),
      lock: text.optional(),
      locks: z.literal('all').optional(),
      table: tableName.optional(),
      region: text.optional(),
      ttl: period.optional(),
    },
    check(store) {
      if (!store.query === !store.preset) return ['query', 'expected either "query" or "preset"'];
      if (store.locks && store.preset !== 'shedlock') return ['locks', 'expected only beside "preset: shedlock"'];
      if (store.locks && store.lock) return ['locks', 'expected either "lock" or "locks: all"'];
      if (store.preset && !store.lock && !store.locks) return ['lock', 'expected the name of the lock beside "preset"'];
      const springOnly = (['region', 'ttl'] as const).find((key) => store[key] !== undefined);
      if (springOnly && store.preset !== 'spring') return [springOnly, 'expected only beside "preset: spring"'];
      const presetOnly = (['lock', 'table'] as const).find((key) => store[key] !== undefined);
      return presetOnly && store.query ? [presetOnly, 'expected only beside "preset"'] : undefined;
    },
    locks(store) {
      if (!store.locks) return undefined;
      const statement = wrap(dialect, shedlockRows(dialect, store.table), MAX_LOCKS);
      const client = new SqlClient(dialect, store);
      return { locks: () => client.query(statement).then(readLocks), close: () => client.close() };
    },
    connect(store) {
      const { preset, query = '', lock = '' } = store;
      const lease: LeaseQuery = preset ? presets[preset](dialect, { ...store, lock }) : { sql: query, values: [] };
      const statement = wrap(dialect, lease.sql, MAX_ROWS);
      const client = new SqlClient(dialect, store);
      return {
        holding: async () => readHolding(await client.query(statement, lease.values), lease),
        close: () => client.close(),
      };
    },
  });
