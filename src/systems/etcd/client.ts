import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { readLogin, type Target } from '../access.ts';
import type { Connection } from '../election-kind.ts';
import { expectStatus, fieldAt, HttpClient, type HttpReply, jsonOf, textOf } from '../http/client.ts';

/** The status codes of these errors differ between etcd versions. Their texts do not. */
const NEEDS_LOGIN = /user name is empty|invalid auth token|revision of auth store is old/;

const KNOWN_ERRORS: [text: RegExp, reason: string, message: string][] = [
  [NEEDS_LOGIN, 'unauthorized', 'etcd wants a login; set username and password_file'],
  [/authentication failed/, 'unauthorized', 'etcd refused the login; check username and the password'],
  [/permission denied/, 'unauthorized', "etcd denied the request; check the user's role"],
  [
    /CommonName of client/,
    'unauthorized',
    'with authentication on, etcd takes over HTTP only a client certificate that has no Common Name; issue one without',
  ],
  [/no leader|timed out|leader changed/, 'unavailable', 'etcd has no working leader; check its quorum'],
  [/space exceeded/, 'unavailable', 'etcd is out of space; compact and defragment it, then disarm the alarm'],
];

/** A refused login costs the server a bcrypt hash, so it is not repeated on every probe. */
const LOGIN_SPACING_MS = 10_000;

function read(reply: HttpReply): unknown {
  const known = reply.status !== 200 && KNOWN_ERRORS.find(([text]) => text.test(textOf(reply)));
  if (known) throw new ProbeError(known[1], known[2]);
  const json = jsonOf(expectStatus(reply));
  if (typeof fieldAt(json, 'header') !== 'object')
    throw new ProbeError('malformed', "the reply is not etcd's; give the member's client URL");
  return json;
}

/** The JSON gateway of one etcd member. It logs in only when the member asks for it. */
export class EtcdClient implements Connection {
  readonly #http: HttpClient;
  /** Outlives the socket: a login needs a quorum, and a member that has lost it must still be readable. */
  #token?: string;
  #refusal?: { error: ProbeError; until: number };
  readonly #target: Target;

  constructor(target: Target) {
    this.#target = target;
    // etcd would take a Basic header for a token.
    const { origin, pathname } = new URL(target.url);
    const noLogin = { username: undefined, password: undefined, password_file: undefined, password_env: undefined };
    this.#http = new HttpClient({ ...target, ...noLogin, url: origin + pathname });
  }

  async call(method: string, body: object = {}): Promise<unknown> {
    const reply = await this.#post(method, body);
    const refused = reply.status !== 200 && NEEDS_LOGIN.test(textOf(reply));
    return read(refused && (await this.#login()) ? await this.#post(method, body) : reply);
  }

  /** Returns once the member has applied all that is committed. A linearizable read waits for that even if denied. */
  async catchUp(): Promise<void> {
    await this.#post('kv/range', { key: btoa('skewwatch'), count_only: true });
  }

  /** When the member's process started, if its metrics tell. */
  async startTime(): Promise<number | undefined> {
    const reply = await this.#http.request({ path: '/metrics', maxBytes: limits.largeReplyBytes });
    const value = /^process_start_time_seconds (\S+)$/m.exec(textOf(reply))?.[1];
    return value === undefined ? undefined : Number(value);
  }

  close(): void {
    this.#http.close();
  }

  #post(method: string, body: object): Promise<HttpReply> {
    const headers = this.#token === undefined ? undefined : { authorization: this.#token };
    return this.#http.request({ method: 'POST', path: `/v3/${method}`, headers, body: JSON.stringify(body) });
  }

  /** Whether there was a user to log in as. */
  async #login(): Promise<boolean> {
    this.#token = undefined;
    if (this.#refusal && performance.now() < this.#refusal.until) throw this.#refusal.error;
    const { username: name, password } = readLogin(this.#target);
    if (name === undefined) return false;
    try {
      this.#token = String(fieldAt(read(await this.#post('auth/authenticate', { name, password })), 'token'));
      return true;
    } catch (error) {
      if (error instanceof ProbeError && error.reason === 'unauthorized')
        this.#refusal = { error, until: performance.now() + LOGIN_SPACING_MS };
      throw error;
    }
  }
}

/** Ids have 64 bits and arrive as strings. They stay strings: as numbers, two ids could round to one. */
export function idAt(json: unknown, path: string): string {
  const id = fieldAt(json, path);
  if (typeof id === 'string' && /^\d{1,20}$/.test(id)) return id;
  throw new ProbeError('malformed', `the reply has no ${path}; give the member's client URL`);
}

export const identityOf = (json: unknown): string =>
  `${idAt(json, 'header.cluster_id')}/${idAt(json, 'header.member_id')}`;
