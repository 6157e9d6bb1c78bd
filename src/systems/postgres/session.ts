import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { asProbeError } from '../../core/failure.ts';
import { ProbeError } from '../../core/probe.ts';
import { LOCK_TIMEOUT, type Mode, type Row, type Session, STATEMENT_TIMEOUT, type Wire } from '../sql/dialect.ts';
import { closed, type Fault, noTls, notThisProtocol, serverError } from '../sql/errors.ts';
import type { Login } from '../sql/login.ts';
import { framingCheck } from './framing.ts';

/** Set for each transaction, not for the session, so that nothing is left on a connection that a pooler shares. */
const begin = (mode: Mode) =>
  `BEGIN${mode === 'read' ? ' READ ONLY' : ''}; SET LOCAL lock_timeout = '${LOCK_TIMEOUT}s';
  SET LOCAL statement_timeout = '${STATEMENT_TIMEOUT}s';
  SET LOCAL idle_in_transaction_session_timeout = '${STATEMENT_TIMEOUT}s'`;

const AS_TEXT = { getTypeParser: () => (value: string) => value };

/** pg uses channel binding where it is offered, but does not insist. This hangs up before any password is sent. */
function insistOnChannelBinding(connection: EventEmitter, wire: Wire): void {
  const refuse = () =>
    wire.fail(
      new ProbeError('unauthorized', 'the URL requires channel binding, but the server asks for a login without it'),
    );
  for (const unbound of ['authenticationCleartextPassword', 'authenticationMD5Password', 'readyForQuery'])
    connection.prependOnceListener(unbound, refuse);
  connection.prependOnceListener('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
    if (!mechanisms.includes('SCRAM-SHA-256-PLUS')) refuse();
  });
  connection.once('authenticationSASLFinal', () => connection.off('readyForQuery', refuse));
}

export async function openPostgres(wire: Wire, login: Login, mode: Mode): Promise<Session> {
  const { default: pg } = await import('pg');
  if (wire.socket.destroyed) throw closed();
  const { servername = '', ...tls } = login.tls ?? {};
  // Whatever is left out here, pg takes from PG* variables and ~/.pgpass, which were meant for other servers.
  const client = new pg.Client({
    stream: () => wire.socket,
    host: login.host,
    port: login.port,
    database: login.database ?? 'postgres',
    user: login.user,
    password() {
      if (login.password) return login.password;
      throw new ProbeError('unauthorized', 'the server wants a password; set password_file');
    },
    ssl: login.tls !== undefined && {
      ...tls,
      checkServerIdentity: (_: string, certificate: PeerCertificate) =>
        login.tlsMode === 'verify-ca' ? undefined : checkServerIdentity(servername, certificate),
    },
    enableChannelBinding: login.needsChannelBinding,
    options: login.options,
    application_name: 'skewwatch',
    types: AS_TEXT,
    pipeline: true,
  });
  client.on('error', wire.fail);
  if (!login.tls) wire.socket.prependListener('data', framingCheck());
  client.connection.once('sslconnect', () => {
    wire.watch(client.connection.stream.prependListener('data', framingCheck()) as Socket);
  });
  if (login.needsChannelBinding) insistOnChannelBinding(client.connection, wire);
  await client.connect();
  const opening = begin(mode);
  return {
    async query(text, values) {
      // One round trip. The extended protocol takes a single statement, so the text cannot end the transaction and go on.
      const statement = { text, values, queryMode: 'extended' };
      const steps = [client.query(opening), client.query<Row>(statement), client.query('COMMIT')] as const;
      return (await Promise.all(steps))[1].rows;
    },
    end: () => void client.end(),
  };
}

const BY_SQLSTATE: [RegExp, Fault][] = [
  [/^28/, 'login'],
  [/^42501$/, 'denied'],
  [/^3D000$/, 'database'],
  [/^(42P01|3F000)$/, 'table'],
  [/^42703$/, 'column'],
  [/^25006$/, 'readOnly'],
  [/^(57014|55P03)$/, 'slow'],
  [/^(08|57P|53300)/, 'busy'],
];

export function explainPostgres(error: unknown): ProbeError | undefined {
  const { severity, code, message = '' } = error as { severity?: string; code?: string; message?: string };
  if (severity) return serverError(BY_SQLSTATE.find(([state]) => state.test(code ?? ''))?.[1] ?? 'other', code ?? '');
  if (code) return undefined;
  // pg's own errors have no code.
  if (message.includes('does not support SSL')) return noTls();
  return message.startsWith('Connection terminated') ? asProbeError(closed()) : notThisProtocol();
}
