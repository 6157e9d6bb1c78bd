import { ProbeError, type Reason } from './probe.ts';

const BY_CODE: [code: RegExp, reason: Reason, message: string][] = [
  [/^ECONNREFUSED$/, 'refused', 'nothing listens there; check the address, and that the server runs'],
  [/^(ENOTFOUND|EAI_AGAIN|ENODATA|ESERVFAIL)$/, 'dns', 'the host name does not resolve; check its spelling and DNS'],
  [/^(E(HOST|NET)(UNREACH|DOWN)|EADDRNOTAVAIL)$/, 'unreachable', 'no route to the host; check the network'],
  [/TIME(D)?OUT/, 'timeout', 'no answer in time; check the server and the network'],
  [
    /^(ECONNRESET|EPIPE|UND_ERR_SOCKET|PROTOCOL_CONNECTION_LOST)$/,
    'reset',
    'the server closed the connection; check its log, and whether it wants TLS or a client certificate',
  ],
  [/CERT|TLS|SSL|SIGNATURE|^EPROTO$/, 'tls', 'TLS failed; check ca_file, server_name and the client certificate'],
  [/^HPE_|MISMATCH/, 'malformed', 'the reply is not valid HTTP; check the port and the scheme'],
];

/** Turns any error into a reason and our own words. Of a driver's error only the code is kept. */
export function asProbeError(error: unknown): ProbeError {
  if (error instanceof ProbeError) return error;
  const { code, name, cause } = (error ?? {}) as { code?: unknown; name?: unknown; cause?: unknown };
  if (name === 'HTTPParserError') return asProbeError({ code: 'HPE_INVALID' });
  const known = typeof code === 'string' && BY_CODE.find(([pattern]) => pattern.test(code));
  if (known) return new ProbeError(known[1], `${known[2]} (${code})`);
  if (cause) return asProbeError(cause);
  const kind = String(code ?? name);
  return new ProbeError(
    'error',
    `the probe failed (${/^\w{1,48}$/.test(kind) ? kind : 'unknown error'}); check the server's log`,
  );
}
