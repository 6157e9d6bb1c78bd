import type { Socket } from 'node:net';
import type { RowDataPacket } from 'mysql2';
import { asProbeError } from '../../core/failure.ts';
import { ProbeError } from '../../core/probe.ts';
import { LOCK_TIMEOUT, type Mode, type Row, type Session, STATEMENT_TIMEOUT, type Wire } from '../sql/dialect.ts';
import { closed, type Fault, noTls, notThisProtocol, serverError } from '../sql/errors.ts';
import type { Login } from '../sql/login.ts';

/** Text that only one of the two servers runs. MariaDB passes over the comments meant for MySQL 5.7 and later. */
export const either = (mysql: string, mariadb: string) => `/*!50700 ${mysql} */ /*M! ${mariadb} */`;

/** Without autocommit, every read would see the snapshot of the first. */
const SETTINGS = `SET autocommit = 1, lock_wait_timeout = ${LOCK_TIMEOUT}, innodb_lock_wait_timeout = ${LOCK_TIMEOUT},
  ${either(`max_execution_time = ${STATEMENT_TIMEOUT * 1000}`, `max_statement_time = ${STATEMENT_TIMEOUT}`)}`;

const lowerCased = (row: RowDataPacket): Row =>
  Object.fromEntries(Object.entries(row).map(([column, value]) => [column.toLowerCase(), value]));

export async function openMysql(wire: Wire, login: Login, mode: Mode): Promise<Session> {
  const { default: mysql } = await import('mysql2');
  if (wire.socket.destroyed) throw closed();
  const { servername = login.host, ...tls } = login.tls ?? {};
  // mysql2 names no host to TLS when it is an IP address. Node then checks the socket's `_host`, or else "localhost".
  const stream = Object.assign(wire.socket.connect(login.port, login.host), { _host: servername });
  const connection = mysql.createConnection({
    stream,
    host: servername,
    database: login.database,
    user: login.user,
    password: login.password,
    ssl: login.tls && { ...tls, verifyIdentity: login.tlsMode !== 'verify-ca' },
    // Across a network, whoever answers could hand out its own key and read the password.
    allowPublicKeyRetrieval: login.loopback,
    flags: ['-LOCAL_FILES'],
    connectAttributes: { program_name: 'skewwatch' },
    connectTimeout: 0,
    trace: false,
    typeCast: (field) => field.string('utf8'),
  });
  connection.on('error', wire.fail);
  const client = connection.promise();
  await client.connect();
  if (login.tls) wire.watch((connection as unknown as { stream: Socket }).stream);
  await client.query(SETTINGS);
  await client.query(`SET SESSION TRANSACTION ${mode === 'read' ? 'READ ONLY' : 'READ WRITE'}`);
  return {
    async query(sql, values) {
      const [rows] = await client.query<RowDataPacket[]>(sql, values.length > 0 ? values : undefined);
      return Array.isArray(rows) ? rows.map(lowerCased) : [];
    },
    end: () => connection.end(() => {}),
  };
}

const BY_NUMBER: [number[], Fault][] = [
  [[1045, 1129, 1130, 1251, 1698, 1820, 1862, 3118, 3159, 4151], 'login'],
  [[1044, 1142, 1143, 1227, 1370], 'denied'],
  [[1046, 1049], 'database'],
  [[1146], 'table'],
  [[1054], 'column'],
  [[1290, 1792, 1836], 'readOnly'],
  [[1205, 1969, 3024], 'slow'],
  [[1040, 1047, 1053, 1203, 1226, 1927, 4031], 'busy'],
];

export function explainMysql(error: unknown): ProbeError | undefined {
  const { errno = 0, code = '' } = error as { errno?: number; code?: string };
  if (errno > 0) return serverError(BY_NUMBER.find(([all]) => all.includes(errno))?.[1] ?? 'other', String(errno));
  if (code === 'HANDSHAKE_NO_SSL_SUPPORT') return noTls();
  if (code === 'PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED') {
    return new ProbeError('tls', "this user's login method is safe only over TLS; set tls");
  }
  const known = asProbeError(error);
  return known.reason === 'error' ? notThisProtocol() : known;
}
