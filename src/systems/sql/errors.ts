import { ProbeError, type Reason } from '../../core/probe.ts';

/** The server turned down one statement. The connection is still good. */
export class StatementError extends ProbeError {}

const FAULTS = {
  login: ['unauthorized', 'the server refused the login; check the user, its password, and whether it must use TLS'],
  denied: ['denied', 'the user lacks a privilege; grant those that the docs list for this kind'],
  database: ['not_found', "the database does not exist; check the URL's path"],
  table: ['not_found', "the table does not exist; create it, or check its name and the URL's database"],
  column: ['not_found', 'a column does not exist; check the table against the query or the preset'],
  readOnly: ['read_only', 'the statement writes, but the server or the transaction is read-only'],
  slow: ['timeout', 'the statement ran too long or waited for a lock; check what locks the table'],
  busy: ['unavailable', 'the server is starting, stopping or out of connections; check its log'],
  other: ['query', "the server rejected the statement; try it by hand, or see the server's log"],
} satisfies Record<string, [Reason, string]>;

export type Fault = keyof typeof FAULTS;

/** `code` is the server's own, and is shown only if it looks like one. */
export function serverError(fault: Fault, code: string): ProbeError {
  const [reason, message] = FAULTS[fault];
  const Kind = fault === 'busy' || fault === 'login' ? ProbeError : StatementError;
  return new Kind(reason, /^[\dA-Z]{4,5}$/.test(code) ? `${message} (error ${code})` : message);
}

export const notThisProtocol = () =>
  new ProbeError('malformed', 'the reply cannot be understood; check the port, and the login method that is asked for');

export class NoTlsError extends ProbeError {}

export const noTls = () =>
  new NoTlsError('tls', 'the server does not offer TLS; turn it on there, or ask for none in tls and the URL');

export const closed = () => Object.assign(new Error('closed'), { code: 'ECONNRESET' });
