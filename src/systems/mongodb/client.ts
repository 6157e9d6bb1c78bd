import type { Document, MongoClient, MongoClientOptions } from 'mongodb';
import { asProbeError } from '../../core/failure.ts';
import { ProbeError } from '../../core/probe.ts';
import { readLogin, readTls, type Target } from '../access.ts';
import type { Connection } from '../election-kind.ts';
import { lookup } from '../resolver.ts';
import { boundedReplies } from './bounded.ts';

const BY_SERVER_CODE: [codes: number[], reason: string, message: string][] = [
  [[18], 'unauthorized', 'MongoDB refused the login; check username, the password and authSource'],
  [[13], 'unauthorized', "MongoDB denied the command; check the user's role"],
  [[26], 'not_found', 'the canary collection does not exist; create it with its TTL index'],
  [[64], 'unavailable', 'no majority took the write; check the replica set'],
  [[91, 189, 10107, 11600, 11602, 13435, 13436], 'unavailable', 'the member is changing state; check the replica set'],
];

function explain(error: unknown): ProbeError {
  const { code, name, cause } = error as { code?: unknown; name?: string; cause?: unknown };
  if (error instanceof ProbeError) return error;
  const known = BY_SERVER_CODE.find(([codes]) => codes.includes(code as number));
  if (known) return new ProbeError(known[1], known[2]);
  if (name === 'MongoCompatibilityError')
    return new ProbeError('unsupported', 'this version of MongoDB is not supported; 4.4 is the oldest');
  if (name === 'MongoParseError' || name === 'BSONError')
    return new ProbeError('malformed', "the reply is not MongoDB's; check the port");
  if (cause) return explain(cause);
  return asProbeError(name === 'MongoNetworkError' ? { code: 'ECONNRESET' } : error);
}

/** Only these parts of the URL reach the driver: its other options could send a probe to another server. */
function optionsFor(target: Target, login: boolean): MongoClientOptions {
  const { pathname, searchParams } = new URL(target.url);
  const secure = target.tls !== undefined || ['tls', 'ssl'].some((key) => searchParams.get(key) === 'true');
  const { username, password } = login ? readLogin(target) : {};
  return {
    appName: 'skewwatch',
    directConnection: true,
    lookup,
    maxPoolSize: 1,
    retryReads: false,
    retryWrites: false,
    // The driver's own monitor cannot be turned off, only slowed.
    serverMonitoringMode: 'poll',
    heartbeatFrequencyMS: 3_600_000,
    // Closing the client does not reach a socket that is still in its handshake.
    connectTimeoutMS: 10_000,
    ...boundedReplies(),
    ...(secure && { tls: true, ...readTls(target) }),
    ...(username !== undefined && {
      auth: { username, password: password ?? '' },
      authSource: searchParams.get('authSource') ?? (decodeURIComponent(pathname.slice(1)) || 'admin'),
    }),
  };
}

let driver: Promise<typeof import('mongodb')> | undefined;

/** A direct line to one mongod, for one command at a time. */
export class MongoConnection implements Connection {
  /** How many sockets have been opened. The driver replaces a dead one unasked, perhaps to another server. */
  connects = 0;
  #client?: MongoClient;
  #fail?: (error: unknown) => void;
  readonly #target: Target;
  readonly #login: boolean;

  /** Without `login` it can send only `hello`. */
  constructor(target: Target, login: boolean) {
    this.#target = target;
    this.#login = login;
  }

  command(database: string, command: Document): Promise<Document> {
    return new Promise((resolve, reject) => {
      const fail = (error: unknown) => {
        reject(explain(error));
        if (this.#fail === fail) this.#drop();
      };
      this.#fail = fail;
      driver ??= import('mongodb');
      driver
        .then(async ({ MongoClient }) => {
          if (this.#fail !== fail) return;
          this.#client ??= this.#open(MongoClient);
          resolve(await this.#client.db(database).command(command));
        })
        .catch(fail);
    });
  }

  close(): void {
    this.#fail?.(new ProbeError('timeout', 'the connection was closed'));
  }

  #drop(): void {
    this.#client?.close().catch(() => {});
    this.#client = undefined;
    this.#fail = undefined;
  }

  #open(Client: typeof MongoClient): MongoClient {
    const { host } = new URL(this.#target.url);
    if (host.includes(',')) throw new ProbeError('not_member', 'the URL lists several hosts; give each member its own');
    const client = new Client(`mongodb://${host}`, optionsFor(this.#target, this.#login));
    client.on('connectionReady', () => this.connects++);
    // Left to itself, the driver would hold the command and keep trying.
    client.on('serverHeartbeatFailed', ({ failure }) => this.#client === client && this.#fail?.(failure));
    return client;
  }
}
