/**
 * Tokens come from the table's sequence, so they go on rising if a row is deleted. UNIQUE makes a new token a change
 * of key, which is what a FOR KEY SHARE lock holds off; a heartbeat changes no key and passes.
 */
export const LEASE_COLUMNS = `
  name text PRIMARY KEY,
  holder text,
  token bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  expires_at timestamptz NOT NULL`;

/** The SQLSTATE with which `validate` fails. */
export const NOT_HELD = 'SW001';

// Not now(), which stands still during a transaction.
const HELD = 'holder IS NOT NULL AND expires_at > clock_timestamp()';

export function leaseSql(table: string, ttl: number) {
  const deadline = `clock_timestamp() + make_interval(secs => ${ttl})`;
  return {
    /** Takes the name and the holder as quoted literals. Gives the new token, or no row. */
    acquire: (name: string, holder: string) => `
      WITH taken AS (
        UPDATE ${table} SET holder = ${holder}, token = DEFAULT, expires_at = ${deadline}
        WHERE name = ${name} AND NOT (${HELD}) RETURNING token
      ), made AS (
        INSERT INTO ${table} (name, holder, expires_at)
        SELECT ${name}, ${holder}, ${deadline} WHERE NOT EXISTS (SELECT FROM ${table} WHERE name = ${name})
        ON CONFLICT (name) DO NOTHING RETURNING token
      )
      SELECT token FROM taken UNION ALL SELECT token FROM made`,
    renew: (token: number) =>
      `UPDATE ${table} SET expires_at = ${deadline} WHERE token = ${token} AND ${HELD} RETURNING token`,
    release: (token: number) =>
      `UPDATE ${table} SET holder = NULL, expires_at = clock_timestamp() WHERE token = ${token}`,
    /** Fails unless the token holds the lease, and then holds off a takeover until the transaction ends. */
    validate: (token: number) => `
      DO $$ BEGIN
        PERFORM FROM ${table} WHERE token = ${token} AND ${HELD} FOR KEY SHARE;
        IF NOT FOUND THEN RAISE 'the lease is not held' USING ERRCODE = '${NOT_HELD}'; END IF;
      END $$`,
  };
}

export type LeaseSql = ReturnType<typeof leaseSql>;
