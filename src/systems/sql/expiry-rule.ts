import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import type { ColumnType, Dialect, Row } from './dialect.ts';
import { stateColumns } from './server.ts';

export interface RuleSettings {
  column_type?: string;
  now?: string;
  predicate?: string;
}

/** How the application sets a deadline and judges it, in SQL. */
export interface ExpiryRule {
  column: ColumnType;
  now: string;
  predicate: string;
}

/** The line breaks keep a comment at the end of the user's text from swallowing ours. */
const enclosed = (expression: string) => `(\n${expression}\n)`;

export function expiryRule({ columnTypes, sql }: Dialect, settings: RuleSettings): ExpiryRule {
  const now = enclosed(settings.now ?? sql.now);
  return {
    column: (columnTypes[settings.column_type ?? ''] ?? Object.values(columnTypes)[0]) as ColumnType,
    now,
    predicate: enclosed(settings.predicate ?? `expires_at > ${now}`),
  };
}

/** 19 hours, so the search reaches 38 hours either way: further than any two time zones are apart. */
const FIRST_STEP_MICROS = 2 ** 36;

/**
 * Asks what `now` would store, and finds by bisection the deadline that the predicate takes to be passing at this
 * moment. So a time zone or a grace period shows in the prediction, with no table and no privilege.
 */
export function shiftQuery(dialect: Dialect, { column, now, predicate }: ExpiryRule): string {
  const next = dialect.sql.plusMicros('expires_at', `CASE WHEN ${predicate} THEN -step ELSE step END`);
  return `WITH RECURSIVE bisection (expires_at, step) AS (
      SELECT ${column.cast(now)}, ${FIRST_STEP_MICROS}
      UNION ALL SELECT ${column.cast(next)}, step >> 1 FROM bisection WHERE step > 0
    )
    SELECT ${stateColumns(dialect)}, ${column.micros(column.cast(now))} AS setting_micros,
      ${column.micros('expires_at')} AS judging_micros
    FROM bisection WHERE step = 0`;
}

export function readShifts(row: Row = {}): { settingShift: Duration; judgingShift: Duration } {
  const setting = Number(row.setting_micros ?? Number.NaN);
  const judging = Number(row.judging_micros ?? Number.NaN);
  if (!(Math.abs(judging - setting) < FIRST_STEP_MICROS * 1.99)) {
    throw new ProbeError(
      'query',
      'expected "now" to give a time, and "predicate" to be true only for an expires_at that is still to come',
    );
  }
  const shift = (value: number) => Math.round((value - Number(row.micros)) / 1000) / 1000 || 0;
  return { settingShift: shift(setting), judgingShift: shift(judging) };
}
