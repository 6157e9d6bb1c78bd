import type { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import { inherit } from '../access.ts';
import { addressOf } from '../discovery/address.ts';
import type { Connection } from '../election-kind.ts';
import { type Access, accessFields, text, url } from '../fields.ts';
import { expectStatus, HttpClient, jsonOf } from '../http/client.ts';
import { type Cluster, readKubeconfig } from './kubeconfig.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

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
    bearer_token_file: `${SERVICE_ACCOUNT}/token`,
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

interface Query<T> {
  path: string;
  schema: z.ZodType<T>;
  maxBytes?: number;
  /** What to tell the user about a status that has a particular meaning here. */
  failures: Record<number, [reason: string, message: string]>;
}

/** Reads from an API server. Every read is a consistent one: a cached Lease could hide a handover. */
export class KubernetesApi implements Connection {
  #client?: HttpClient;
  readonly #config: ApiConfig;

  constructor(config: ApiConfig) {
    this.#config = config;
  }

  async get<T>({ path, schema, maxBytes, failures }: Query<T>): Promise<T> {
    if (!this.#client) {
      const { target, tls } = locate(this.#config);
      this.#client = new HttpClient(target, tls);
    }
    const client = this.#client;
    try {
      const reply = await client.request({ path, maxBytes, headers: { accept: 'application/json' } });
      const failure = failures[reply.status];
      if (failure) throw new ProbeError(...failure);
      const { data } = schema.safeParse(jsonOf(expectStatus(reply)));
      if (data === undefined) throw new ProbeError('malformed', "the reply is not an API server's; check the address");
      return data;
    } catch (error) {
      // The kubeconfig is then read again, so rotated credentials and a moved server are picked up.
      if (this.#client === client) this.close();
      throw error;
    }
  }

  close(): void {
    this.#client?.close();
    this.#client = undefined;
  }
}
