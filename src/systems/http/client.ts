import { createRequire } from 'node:module';
import type { Client, Dispatcher } from 'undici';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { readLogin, readSecret, readTls, type Target, type TlsOptions } from '../access.ts';
import type { Connection } from '../election-kind.ts';
import { Connector } from './connector.ts';

/** Reads a body as it arrives. A piece is valid only during the call, and a throw fails the request. */
export interface BodyReader {
  start(): void;
  write(piece: Buffer): void;
  end(): void;
}

export interface HttpRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'DELETE' | 'OPTIONS';
  /** Appended to the path of the target's URL. With none, that URL is asked as it is. */
  path?: string;
  headers?: Record<string, string>;
  body?: string;
  maxBytes?: number;
  /** Is given the body of a reply with status 200, which is then not kept. */
  reader?: BodyReader;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  chunks: Buffer[];
  /** The IP address that answered. */
  peer?: string;
  /** How long the request waited in this process before it left. The answer cannot be older than that. */
  queuedFor?: Duration;
}

/** A token file is read again this often, so that a rotated token is in use before the old one ends. */
const CREDENTIALS_LIFE_MS = 10_000;

function authorization(target: Target): Record<string, string> {
  const token = readSecret(target, 'bearer_token');
  if (token !== undefined) return { authorization: `Bearer ${token.trim()}` };
  const { username, password } = readLogin(target);
  if (username === undefined && password === undefined) return {};
  return { authorization: `Basic ${Buffer.from(`${username ?? ''}:${password ?? ''}`).toString('base64')}` };
}

interface Link {
  client: Client;
  connector: Connector;
}

// Only these two files, and on first use. undici's index would load fetch, WebSocket, mocks and a cache too.
const require = createRequire(import.meta.url);
const undici = (): Pick<typeof import('undici'), 'Client' | 'buildConnector'> => ({
  Client: require('undici/lib/dispatcher/client.js'),
  buildConnector: require('undici/lib/core/connect.js'),
});

/** One kept-alive connection to one server. It follows no redirect, so credentials reach no other. */
export class HttpClient implements Connection {
  readonly #url: URL;
  #link?: Link;
  #credentials?: { headers: Record<string, string>; until: number };
  readonly #target: Target;
  readonly #tls: () => TlsOptions;

  /** `tls` supplies certificates that are not in files. */
  constructor(target: Target, tls: () => TlsOptions = () => readTls(target)) {
    this.#target = target;
    this.#tls = tls;
    this.#url = new URL(target.url);
  }

  async request({
    method = 'GET',
    path,
    headers,
    body,
    maxBytes = limits.replyBytes,
    reader,
  }: HttpRequest = {}): Promise<HttpReply> {
    const link = this.#link ?? this.#connect();
    const { pathname, search } = this.#url;
    const options = {
      method,
      path: path === undefined ? pathname + search : pathname.replace(/\/$/, '') + path,
      headers: headers ? { ...this.#headers(), ...headers } : this.#headers(),
      body,
      // Otherwise undici may send it a second time.
      idempotent: false,
    };
    try {
      const reply = await exchange(link, options, maxBytes, reader);
      if (reply.status === 401 || reply.status === 403) this.#credentials = undefined;
      return reply;
    } catch (error) {
      if (this.#link === link) this.close();
      throw error;
    }
  }

  /** The JSON of a reply with one of the `accepted` statuses. */
  async json(request: HttpRequest = {}, accepted: readonly number[] = [200]): Promise<unknown> {
    return jsonOf(expectStatus(await this.request(request), accepted));
  }

  close(): void {
    void this.#link?.client.destroy();
    this.#link?.connector.close();
    this.#link = undefined;
    this.#credentials = undefined;
  }

  #connect(): Link {
    const { Client, buildConnector } = undici();
    const connector = new Connector(buildConnector, this.#url.protocol === 'https:' ? this.#tls() : {});
    // Deadlines are the scheduler's.
    const client = new Client(this.#url.origin, { connect: connector.connect, headersTimeout: 0, bodyTimeout: 0 });
    this.#link = { client, connector };
    return this.#link;
  }

  #headers(): Record<string, string> {
    const now = performance.now();
    if (!this.#credentials || now > this.#credentials.until) {
      const headers = { 'user-agent': 'skewwatch', ...authorization(this.#target) };
      this.#credentials = { headers, until: now + CREDENTIALS_LIFE_MS };
    }
    return this.#credentials.headers;
  }
}

function exchange(
  { client, connector }: Link,
  options: Dispatcher.DispatchOptions,
  maxBytes: number,
  reader?: BodyReader,
): Promise<HttpReply> {
  return new Promise((resolve, reject) => {
    const reply: HttpReply = { status: 0, headers: {}, chunks: [] };
    let size = 0;
    const queuedAt = performance.now();
    client.dispatch(options, {
      onRequestStart() {
        reply.queuedFor = (performance.now() - queuedAt) / 1000;
      },
      onResponseStart(_, status, headers) {
        reply.status = status;
        reply.headers = headers;
        reply.peer = connector.peer;
        connector.inBody = status >= 200;
        if (status === 200) reader?.start();
      },
      onResponseData(controller, chunk) {
        size += chunk.length;
        try {
          if (size > maxBytes) throw new ProbeError('too_large', `the reply is over ${maxBytes} bytes; check the URL`);
          if (reader && reply.status === 200) reader.write(chunk);
          else reply.chunks.push(Buffer.from(chunk));
        } catch (error) {
          controller.abort(error as Error);
        }
      },
      onResponseEnd() {
        connector.inBody = false;
        try {
          if (reply.status === 200) reader?.end();
          resolve(reply);
        } catch (error) {
          reject(error);
        }
      },
      onResponseError: (_, error) => reject(error),
    });
  });
}

export function expectStatus(reply: HttpReply, accepted: readonly number[] = [200]): HttpReply {
  const { status } = reply;
  if (accepted.includes(status)) return reply;
  if (status === 401 || status === 403) {
    throw new ProbeError(
      'unauthorized',
      `the server answered HTTP ${status}; check the credentials and their privileges`,
    );
  }
  const advice =
    status >= 300 && status < 400
      ? "redirects are not followed, so give the member's own URL"
      : 'check the URL and the server';
  throw new ProbeError('status', `the server answered HTTP ${status}; ${advice}`);
}

const utf8 = new TextDecoder();

export const textOf = ({ chunks }: HttpReply): string =>
  utf8.decode(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));

export function jsonOf(reply: HttpReply): unknown {
  try {
    return JSON.parse(textOf(reply));
  } catch {
    throw new ProbeError('malformed', 'the reply is not JSON; check the URL');
  }
}

/** The value at a dotted path such as `status.roles.0`, or at a list of keys, or undefined. */
export function fieldAt(json: unknown, path: string | readonly (string | number)[]): unknown {
  let value = json;
  for (const key of typeof path === 'string' ? path.split('.') : path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}
