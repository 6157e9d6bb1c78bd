import { isIP } from 'node:net';
import { limits } from '../../model/limits.js';
import { ProbeError, type Reason } from '../../model/probe.js';
import { hostOf, readLogin, readTls, type Target } from '../access.js';
import { asProbeError } from '../failure.js';

export const SCHEMES = ['redis', 'rediss'];

const BY_REPLY: [reply: RegExp, reason: Reason, message: string][] = [
  [
    /^(NOAUTH|WRONGPASS|ERR (AUTH|invalid password|Client sent AUTH))/,
    'unauthorized',
    'the login was refused; check the user name and the password',
  ],
  [/^DENIED/, 'unauthorized', 'the server is in protected mode; give it a password'],
  [/^(NOPERM|ERR unknown (sub)?command)/, 'denied', '% is denied or disabled; allow it for this user'],
  [/^LOADING/, 'unavailable', 'the server is loading its data; wait for it'],
  [/^MASTERDOWN/, 'unavailable', 'the replica has lost its primary and serves nothing; check the link'],
  [/^(CLUSTERDOWN|TRYAGAIN)/, 'unavailable', 'the cluster is down on this node; check CLUSTER INFO'],
  [/^(MOVED|ASK)/, 'moved', "the canary's slot is served elsewhere; expected during a failover or a resharding"],
  [
    /^(READONLY|NOREPLICAS|OOM|MISCONF|BUSY)/,
    'unavailable',
    'the server refuses % for now; check its role, memory, disk and replicas',
  ],
  [/^ERR No such master/, 'not_found', 'the Sentinel watches no such master; check master_name'],
  [/^ERR (DB index|SELECT)/, 'not_found', 'the server has no such database; check the number in the URL'],
];

export const malformed = () =>
  new ProbeError('malformed', 'the reply is not what Redis sends; check the port and the scheme');

export const isDenied = (error: unknown) => error instanceof ProbeError && error.reason === 'denied';

type Driver = typeof import('@redis/client');

function explain(error: unknown, command: string, driver: Driver): ProbeError {
  if (error instanceof driver.ErrorReply) {
    const [, reason = 'status', message = 'the server refused %; check its log'] =
      BY_REPLY.find(([reply]) => reply.test(error.message)) ?? [];
    return new ProbeError(reason, message.replace('%', command));
  }
  if (error instanceof driver.SocketClosedUnexpectedlyError) return asProbeError({ code: 'ECONNRESET' });
  return error instanceof Error && /RESP/.test(error.message) ? malformed() : asProbeError(error);
}

/** One socket. When it fails, so does every command on it, now and later. */
export interface Session {
  send(...words: string[]): Promise<unknown>;
}

async function open(target: Target, socket: AbortController): Promise<Session> {
  const driver = await import('@redis/client');
  const { protocol, port, pathname } = new URL(target.url);
  const host = hostOf(target.url);
  // Settings for TLS never leave a connection in the clear, whatever the scheme.
  const secure = protocol === 'rediss:' || target.tls !== undefined;
  const tls = secure && { tls: true as const, servername: isIP(host) ? undefined : host, ...readTls(target) };
  const { signal } = socket;
  const client = driver.createClient({
    RESP: 2,
    disableClientInfo: true,
    disableOfflineQueue: true,
    commandOptions: { timeout: undefined },
    socket: { host, port: Number(port || 6379), reconnectStrategy: false, connectTimeout: 0, signal, ...tls },
  });
  let failure: unknown;
  client.on('error', (error) => {
    failure ??= error;
    socket.abort();
  });
  async function attempt<T>(command: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw explain(failure ?? error, command, driver);
    }
  }
  const send = (...words: string[]) => {
    const command = words.slice(0, /^(CLUSTER|SENTINEL)$/.test(words[0] ?? '') ? 2 : 1).join(' ');
    return attempt(command, () => client.sendCommand(words));
  };

  const { username, password } = readLogin(target);
  signal.throwIfAborted();
  await attempt('the connection', () => client.connect());
  if (username || password) await send('AUTH', ...(username ? [username] : []), password ?? '');
  if (Number(pathname.slice(1)) !== 0) await send('SELECT', pathname.slice(1));
  return { send };
}

/** A line to one Redis, Valkey or Sentinel server. `greet` runs once on each socket, before anything else. */
export class RedisConnection<Greeting = undefined> {
  #current?: { socket: AbortController; ready: Promise<Session & { greeting: Greeting }> };

  constructor(
    private readonly target: Target,
    private readonly greet: (session: Session) => Promise<Greeting>,
  ) {}

  session(): Promise<Session & { greeting: Greeting }> {
    if (!this.#current || this.#current.socket.signal.aborted) {
      const socket = new AbortController();
      const ready = open(this.target, socket).then(async (session) => ({
        ...session,
        greeting: await this.greet(session),
      }));
      ready.catch(() => socket.abort());
      this.#current = { socket, ready };
    }
    return this.#current.ready;
  }

  close(): void {
    this.#current?.socket.abort();
  }
}

export function textOf(reply: unknown): string {
  if (typeof reply !== 'string') throw malformed();
  if (reply.length > limits.largeReplyBytes)
    throw new ProbeError('too_large', 'the reply is too large; check the port');
  return reply;
}

export type Fields = Record<string, string | undefined>;

/** The `name:value` lines of INFO and CLUSTER INFO. */
export const infoFields = (reply: unknown): Fields =>
  Object.fromEntries([...textOf(reply).matchAll(/^(\w+):(.*)$/gm)].map(([, name, value]) => [name, value]));

/** A list of names and values in turn, as HELLO and SENTINEL send. */
export function pairFields(reply: unknown): Fields {
  if (!Array.isArray(reply)) throw malformed();
  return Object.fromEntries(reply.flatMap((name, index) => (index % 2 ? [] : [[name, String(reply[index + 1])]])));
}

export const numberIn = (field: string | undefined): number | undefined =>
  field && Number.isFinite(Number(field)) ? Number(field) : undefined;

/** Whether INFO or HELLO comes from a primary. */
export function isPrimary({ role, redis_mode, server_mode, mode }: Fields): boolean {
  if ([redis_mode, server_mode, mode].includes('sentinel'))
    throw new ProbeError('malformed', 'this is a Sentinel; list it under "sentinel", not as a member');
  if (role === undefined) throw malformed();
  return role === 'master';
}
