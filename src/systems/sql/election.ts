import { ProbeError } from '../../core/probe.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { SqlClient } from './client.ts';
import type { Dialect, Row } from './dialect.ts';
import { StatementError } from './errors.ts';
import { readState, stateColumns } from './server.ts';
import { urlFault } from './url-settings.ts';

/** After a server has refused to tell its position, this many probes go by before it is asked again. */
const PROBES_WITHOUT_POSITION = 1200;

/** How many probes of a writable server go by before it is asked again whether it is in a group. */
const PROBES_BETWEEN_GROUP_CHECKS = 60;

/** Gives a function that tells whether a server, which has just shown itself writable, can commit too. */
function commitCheck(client: SqlClient): (identity: string) => Promise<boolean> {
  const { group, sql } = client.dialect;
  let known: { identity: string; grouped: boolean; probes: number } | undefined;
  return async (identity) => {
    if (!group) return true;
    if (known?.identity !== identity || ++known.probes > PROBES_BETWEEN_GROUP_CHECKS) {
      const [name] = await client.query(group.name).catch((error: unknown) => {
        // A server that only speaks this protocol may not know the statement, and then has no such groups.
        if (error instanceof StatementError && error.reason === 'query') return [];
        throw error;
      });
      known = { identity, grouped: Boolean(name?.value), probes: 0 };
    }
    if (!known.grouped) return true;
    try {
      // Both in one statement: it may have left the group and turned read-only since the last.
      const [row] = await client.query(`SELECT ${sql.writable} AND NOT ${group.cutOff} AS commits`);
      return row?.commits === '1';
    } catch (error) {
      if (!(error instanceof StatementError && error.reason === 'denied')) throw error;
      const advice = `grant the user SELECT on ${group.table}`;
      throw new ProbeError('denied', `cannot tell whether this primary still reaches its group; ${advice}`);
    }
  };
}

function sqlClaim(client: SqlClient): ClaimSource {
  const { dialect } = client;
  const plain = `SELECT ${stateColumns(dialect)}`;
  const full = `${plain}, ${dialect.sql.position} AS written, ${dialect.sql.timeline ?? 'NULL'} AS timeline`;
  const commits = commitCheck(client);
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
      const writable = state.writable && (await commits(state.identity));
      const position = row?.written ? dialect.readPosition(row.written) : undefined;
      const timeline = row?.timeline ? Number.parseInt(row.timeline, 16) : undefined;
      return { ...state, leader: writable, writable, position, timeline };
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
