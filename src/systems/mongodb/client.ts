import type { Document, MongoClient, MongoClientOptions } from 'mongodb';
import { ProbeError } from '../../model/probe.js';
import { readLogin, readTls, type Target } from '../access.js';
import type { Connection } from '../election-kind.js';
import { asProbeError } from '../failure.js';

const BY_SERVER_CODE: [codes: number[], reason: string, message: string][] = [
  [[18], 'unauthorized', 'MongoDB refused the login; check username, the password and authSource'],
  [[13], 'unauthorized', "MongoDB denied the command; check the user's role"],
  [[91, 189, 10107, 11600, 11602, 13435, 13436], 'unavailable', 'the member is changing state; check the replica set'],
];

function explain(error: unknown): ProbeError {
  const { code, name, cause } = error as { code?: unknown; name?: string; cause?: unknown };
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
    maxPoolSize: 1,
    retryReads: false,
    retryWrites: false,
    // The driver's own monitor cannot be turned off, only slowed.
    serverMonitoringMode: 'poll',
    heartbeatFrequencyMS: 3_600_000,
    // Closing the client does not reach a socket that is still in its handshake.
    connectTimeoutMS: 10_000,
    ...(secure && { tls: true, ...readTls(target) }),
    ...(username !== undefined && {
      auth: { username, password: password ?? '' },
      authSource: searchParams.get('authSource') ?? (decodeURIComponent(pathname.slice(1)) || 'admin'),
    }),
  };
}

let driver: Promise<typeof import('mongodb')> | undefined;

/** A direct line to one mongod. */
export class MongoConnection implements Connection {
  #line?: { client: MongoClient; broken: Set<(error: unknown) => void> };
  #closings = 0;

  /** Without `login` it can send only `hello`. */
  constructor(
    private readonly target: Target,
    private readonly login: boolean,
  ) {}

  async command(database: string, command: Document): Promise<Document> {
    const line = this.#line ?? (await this.#connect());
    let onBroken = (_: unknown) => {};
    try {
      return await new Promise((resolve, reject) => {
        onBroken = reject;
        line.broken.add(reject);
        line.client.db(database).command(command).then(resolve, reject);
      });
    } catch (error) {
      if (this.#line === line) this.close();
      throw explain(error);
    } finally {
      line.broken.delete(onBroken);
    }
  }

  close(): void {
    this.#closings++;
    for (const fail of this.#line?.broken ?? []) fail(new ProbeError('timeout', 'the connection was closed'));
    this.#line?.client.close().catch(() => {});
    this.#line = undefined;
  }

  async #connect() {
    const closings = this.#closings;
    driver ??= import('mongodb');
    const { MongoClient } = await driver;
    if (closings !== this.#closings) throw new ProbeError('timeout', 'the connection was closed');
    const client = new MongoClient(`mongodb://${new URL(this.target.url).host}`, optionsFor(this.target, this.login));
    const broken = new Set<(error: unknown) => void>();
    client.on('serverHeartbeatFailed', ({ failure }) => {
      for (const fail of broken) fail(failure);
    });
    this.#line = { client, broken };
    return this.#line;
  }
}
