import { type ClaimSource, electionKind } from '../election-kind.ts';
import { SqlClient } from './client.ts';
import type { Dialect, Row } from './dialect.ts';
import { StatementError } from './errors.ts';
import { readState, stateColumns } from './server.ts';
import { urlFault } from './url-settings.ts';

/** After a server has refused to tell its position, this many probes go by before it is asked again. */
const PROBES_WITHOUT_POSITION = 1200;

function sqlClaim(client: SqlClient): ClaimSource {
  const { dialect } = client;
  const plain = `SELECT ${stateColumns(dialect)}`;
  const full = `${plain}, ${dialect.sql.position} AS written, ${dialect.sql.timeline ?? 'NULL'} AS timeline`;
  let skip = 0;

  async function ask(): Promise<Row[]> {
    if (skip-- > 0) return client.query(plain);
    try {
      return await client.query(full);
    } catch (error) {
      if (!(error instanceof StatementError)) throw error;
      const rows = await client.query(plain);
      skip = PROBES_WITHOUT_POSITION;
      return rows;
    }
  }

  return {
    async claim() {
      const [row] = await ask();
      const state = readState(row);
      const position = row?.written ? dialect.readPosition(row.written) : undefined;
      const timeline = row?.timeline ? Number.parseInt(row.timeline, 16) : undefined;
      return { leader: state.writable, ...state, position, timeline };
    },
    close: () => client.close(),
  };
}

/** A SQL server has no belief apart from its role: it leads if it takes writes. */
export const sqlElection = (dialect: Dialect) =>
  electionKind({
    fields: {},
    schemes: dialect.schemes,
    urlFault,
    interval: 0.5,
    fenced: false,
    connect: (member) => sqlClaim(new SqlClient(dialect, member)),
  });
