import { z } from 'zod';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { inherit, readTls } from '../access.ts';
import { addressOf } from '../discovery/address.ts';
import type { Connection } from '../election-kind.ts';
import { type Access, accessFields, section, text, url } from '../fields.ts';
import { type BodyReader, expectStatus, HttpClient, type HttpReply, type HttpRequest, jsonOf } from '../http/client.ts';
import type { Credential } from './exec-plugin.ts';
import { type Cluster, readKubeconfig } from './kubeconfig.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
export const SERVICE_ACCOUNT_TOKEN = `${SERVICE_ACCOUNT}/token`;

export const apiFields = {
  url: url(['https', 'http']).optional(),
  kubeconfig_file: text.optional(),
  context: text.optional(),
};

export type ApiConfig = z.infer<z.ZodObject<typeof apiFields>> & Access;

/** The service account's token goes to the cluster that issued it, and never to a configured `url`. */
function locate(config: ApiConfig): Cluster {
  if (config.kubeconfig_file) return readKubeconfig(config.kubeconfig_file, config.context);
  if (config.url) return { target: { ...config, url: config.url } };
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!host) throw new ProbeError('credentials', 'this is not a pod; give the API server as kubeconfig_file or url');
  const account: Access = {
    bearer_token_file: SERVICE_ACCOUNT_TOKEN,
    tls: { ca_file: `${SERVICE_ACCOUNT}/ca.crt` },
  };
  return { target: { ...inherit(account, config), url: `https://${addressOf(host, Number(port))}` } };
}

/** The key at fault, and what was expected. */
export function checkApi(config: ApiConfig): [key: string, message: string] | undefined {
  if (!config.kubeconfig_file) return config.context ? ['context', 'expected "kubeconfig_file" beside it'] : undefined;
  const clash = ['url', ...Object.keys(accessFields)].find((key) => key in config);
  if (clash) return [clash, 'expected either this or "kubeconfig_file", which says where to go and how to get in'];
  try {
    locate(config).tls?.();
    return undefined;
  } catch (error) {
    return ['kubeconfig_file', (error as ProbeError).message];
  }
}

/** An election's own access keys are for its members. The API server's are kept apart, so that no pod gets them. */
export const apiSchema = section({ ...apiFields, ...accessFields }).superRefine((api, context) => {
  const fault = checkApi(api);
  if (fault) context.addIssue({ code: 'custom', path: [fault[0]], message: fault[1] });
});

/** The same for two configs that reach one API server in one way. */
export const connectionKey = (config: ApiConfig): string =>
  JSON.stringify(Object.keys({ ...apiFields, ...accessFields }).map((key) => config[key as keyof ApiConfig]));

/** One namespace or the whole cluster, as a part of a path and in words. */
export const scopeOf = (namespace: string | undefined) =>
  namespace === undefined
    ? { path: '', words: 'the whole cluster' }
    : { path: `/namespaces/${namespace}`, words: `the namespace ${namespace}` };

/** What to tell the user about a status that has a particular meaning here. */
type Failures = Record<number, [reason: string, message: string]>;

export interface Collection<Item> {
  path: string;
  query: Record<string, string>;
  item: z.ZodType<Item>;
  failures: Failures;
  /** What a watch keeps of a changed item, if that is more than its new state. */
  merge?(before: Item, after: Item): Item;
}

/** The reason of a failure after which a watch cannot go on from where it was. */
export const EXPIRED = 'expired';
const GONE: Failures = { 410: [EXPIRED, 'the API server no longer has the version that was being read'] };

const PAGE_SIZE = 500;
const MOST_ITEMS = 200_000;
const SHORTEST_WATCH_SECONDS = 300;

export const notAnApiServer = () => new ProbeError('malformed', "the reply is not an API server's; check the address");

/** Reads from an API server. A `get` and a `list` are consistent reads, and a `watch` can lag. */
export class KubernetesApi implements Connection {
  #cluster?: Cluster;
  #client?: HttpClient;
  #credential?: Credential;
  readonly #config: ApiConfig;

  constructor(config: ApiConfig) {
    this.#config = config;
  }

  async get<T>(query: { path: string; schema: z.ZodType<T>; maxBytes?: number; failures: Failures }): Promise<T> {
    const { path, schema, maxBytes, failures } = query;
    const { data } = schema.safeParse(jsonOf(await this.#request({ path, maxBytes }, failures)));
    if (data === undefined) throw notAnApiServer();
    return data;
  }

  /** All the items, and the version from which a watch goes on. */
  async list<Item>({ path, query, item, failures }: Collection<Item>, onPage?: () => void) {
    const schema = z.object({
      metadata: z.object({ resourceVersion: z.string(), continue: z.string().default('') }),
      items: z.array(item),
    });
    const items: Item[] = [];
    for (let next = ''; ;) {
      const page = await this.get({
        path: `${path}?${new URLSearchParams({ ...query, limit: String(PAGE_SIZE), continue: next })}`,
        schema,
        maxBytes: limits.largeReplyBytes,
        failures: { ...GONE, ...failures },
      });
      for (const each of page.items) items.push(each);
      if (items.length > MOST_ITEMS)
        throw new ProbeError('too_large', `the API server lists over ${MOST_ITEMS} objects; narrow the search`);
      onPage?.();
      next = page.metadata.continue;
      if (!next) return { items, version: page.metadata.resourceVersion };
    }
  }

  /** Gives `reader` the changes after that version, until the API server ends the watch. */
  async watch({ path, query, failures }: Collection<unknown>, resourceVersion: string, reader: BodyReader) {
    // As in client-go, the length is random so that many clients do not come back at once.
    const timeoutSeconds = String(Math.round(SHORTEST_WATCH_SECONDS * (1 + Math.random())));
    const search = new URLSearchParams({
      ...query,
      watch: '1',
      allowWatchBookmarks: 'true',
      resourceVersion,
      timeoutSeconds,
    });
    const request = { path: `${path}?${search}`, maxBytes: Number.POSITIVE_INFINITY, reader };
    await this.#request(request, { ...GONE, ...failures });
  }

  close(): void {
    this.#client?.close();
    this.#client = this.#cluster = undefined;
  }

  async #request(request: HttpRequest, failures: Failures): Promise<HttpReply> {
    this.#cluster ??= locate(this.#config);
    const cluster = this.#cluster;
    try {
      const credential = cluster.plugin && (await cluster.plugin.credential());
      if (cluster !== this.#cluster) throw new ProbeError('timeout', 'the connection was closed');
      const client = this.#clientFor(cluster, credential);
      const reply = await client.request({ ...request, headers: { accept: 'application/json' } });
      if (reply.status === 401) cluster.plugin?.noteRefusal();
      const failure = failures[reply.status];
      if (failure) throw new ProbeError(...failure);
      return expectStatus(reply);
    } catch (error) {
      // The kubeconfig is then read again, so rotated credentials and a moved server are picked up.
      if (cluster === this.#cluster) this.close();
      throw error;
    }
  }

  #clientFor({ target, tls = () => readTls(target) }: Cluster, credential?: Credential): HttpClient {
    if (this.#client && credential === this.#credential) return this.#client;
    this.#client?.close();
    this.#credential = credential;
    const { token, clientCertificateData: cert, clientKeyData: key } = credential ?? {};
    this.#client = new HttpClient(token ? inherit(target, { bearer_token: token }) : target, () => ({
      ...tls(),
      ...(cert && key && { cert: Buffer.from(cert), key: Buffer.from(key) }),
    }));
    return this.#client;
  }
}
