import type { Dialect } from '../sql/dialect.ts';
import { explainPostgres, openPostgres } from './session.ts';

const micros = (time: string) => `(extract(epoch FROM ${time}) * 1000000)::bigint`;

const columnType = (type: string) => ({ cast: (time: string) => `CAST(${time} AS ${type})`, micros });

export const postgresDialect: Dialect = {
  schemes: ['postgres', 'postgresql'],
  port: 5432,
  open: openPostgres,
  explain: explainPostgres,
  parameter: (n) => `$${n}`,
  sql: {
    // default_transaction_read_only is no fence: any session can turn it off, and it may be set for our role alone.
    writable: '(NOT pg_is_in_recovery())::int',
    clock: micros('now()'),
    // A physical replica shares its primary's system identifier, but not the microsecond of its start.
    identity: `${micros('pg_postmaster_start_time()')} || '/' || current_setting('port')`,
    position: `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0'`,
    timeline: 'CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END',
    now: 'now()',
    utcNow: `(now() AT TIME ZONE 'UTC')`,
    secondsBetween: (from, to) => `(extract(epoch FROM ${to}) - extract(epoch FROM ${from}))`,
    plusMicros: (time, count) => `((${time}) + (${count}) * interval '1 microsecond')`,
  },
  readPosition: Number,
  columnTypes: { timestamptz: columnType('timestamptz'), timestamp: columnType('timestamp') },
  wholeSeconds: /date_trunc\s*\(\s*'second'/i,
};
