import { ProbeError } from '../../core/probe.ts';
import { hostOf, isLoopback, readLogin, readTls, type Target, type TlsOptions } from '../access.ts';

export interface Login {
  host: string;
  port: number;
  loopback: boolean;
  database?: string;
  user: string;
  password?: string;
  /** `servername` is the name or address that the certificate must carry. */
  tls?: TlsOptions & { servername: string };
}

/** As libpq, the mysql client and JDBC spell it. */
const TLS_PARAMETER = /^ssl-?mode$/i;

/** Reads the password and the certificates afresh. A URL that asks for TLS in any mode gets verified TLS. */
export function loginOf(target: Target, defaultPort: number): Login {
  const url = new URL(target.url);
  const parameters = [...url.searchParams];
  if (parameters.some(([key]) => !TLS_PARAMETER.test(key))) {
    throw new ProbeError(
      'config',
      'the URL has a parameter other than sslmode; use the keys tls, username and password_file instead',
    );
  }
  const secure = target.tls !== undefined || parameters.some(([, mode]) => !/^disabled?$/i.test(mode));
  const host = hostOf(target.url);
  const { username = 'skewwatch', password } = readLogin(target);
  return {
    host,
    port: Number(url.port) || defaultPort,
    loopback: isLoopback(target.url),
    database: decodeURIComponent(url.pathname.slice(1)) || undefined,
    user: username,
    password,
    tls: secure ? { servername: host, ...readTls(target) } : undefined,
  };
}
