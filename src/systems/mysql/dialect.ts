import type { Dialect } from '../sql/dialect.ts';
import { either, explainMysql, openMysql } from './session.ts';

/** How many transactions a GTID set holds: MySQL's `uuid:1-5:8`, or MariaDB's `domain-server-sequence`. */
export function countTransactions(gtids: string): number {
  let count = 0;
  for (const source of gtids.split(',')) {
    const [origin = '', ...ranges] = source.trim().split(':');
    if (ranges.length === 0) count += Number(origin.split('-')[2] ?? 0);
    // What is not a range is a tag.
    for (const range of ranges.filter((part) => /^\d/.test(part))) {
      const [first = 0, last = first] = range.split('-').map(Number);
      count += last - first + 1;
    }
  }
  return count;
}

/** These are numbers on some versions and words on others. */
const isOff = (variable: string) => `CONCAT(@@global.${variable}) IN ('0', 'OFF')`;

const cast = (time: string) => `CAST(${time} AS DATETIME(6))`;

const sinceEpoch = (time: string) => `TIMESTAMPDIFF(MICROSECOND, '1970-01-01', ${time})`;

const GROUP_MEMBERS = 'performance_schema.replication_group_members';

export const mysqlDialect: Dialect = {
  schemes: ['mysql', 'mariadb'],
  port: 3306,
  open: openMysql,
  explain: explainMysql,
  parameter: () => '?',
  sql: {
    writable: `(${isOff('read_only')} AND ${isOff('innodb_read_only')})`,
    // UNIX_TIMESTAMP(NOW(6)) would be an hour out while the session's zone repeats an hour.
    clock: sinceEpoch('UTC_TIMESTAMP(6)'),
    // A machine restored from a snapshot has all the same names. The top of UUID_SHORT() is the second of the start.
    identity: `CONCAT_WS('/', @@global.server_id, @@hostname, @@port, ${either('@@server_uuid', '@@datadir')},
      UUID_SHORT() >> 24)`,
    position: either('@@global.gtid_executed', '@@global.gtid_current_pos'),
    now: 'NOW(6)',
    utcNow: 'UTC_TIMESTAMP(6)',
    secondsBetween: (from, to) => `(TIMESTAMPDIFF(MICROSECOND, ${from}, ${to}) * 0.000001)`,
    plusMicros: (time, count) => `((${time}) + INTERVAL (${count}) MICROSECOND)`,
  },
  readPosition: countTransactions,
  columnTypes: {
    datetime: { cast, micros: sinceEpoch },
    timestamp: { cast, micros: (value) => `(UNIX_TIMESTAMP(${value}) * 1000000)` },
  },
  wholeSeconds: /\b(now|sysdate|localtime(stamp)?|(current|utc|unix)_timestamp)\b(?!\s*\(\s*[^\s0)])/i,
  listSources: `SHOW ${either('REPLICA', 'ALL REPLICAS')} STATUS`,
  group: {
    name: `SHOW GLOBAL VARIABLES LIKE 'group_replication_group_name'`,
    table: GROUP_MEMBERS,
    // A server that has been expelled lists only itself, in ERROR, a moment before it turns read-only.
    cutOff: `(SELECT COALESCE(2 * SUM(member_state IN ('UNREACHABLE', 'ERROR')) >= COUNT(*), 0) FROM ${GROUP_MEMBERS})`,
  },
};
