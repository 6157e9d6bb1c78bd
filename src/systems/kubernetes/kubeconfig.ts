import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import { readTls, type Target, type TlsOptions } from '../access.ts';
import { url } from '../fields.ts';
import { ExecPlugin, execSchema } from './exec-plugin.ts';

/** How to reach an API server. */
export interface Cluster {
  target: Target;
  tls?: () => TlsOptions;
  plugin?: ExecPlugin;
}

const optional = z.string().optional();

const clusterSchema = z.looseObject({
  server: url(['https', 'http']),
  'certificate-authority': optional,
  'certificate-authority-data': optional,
  'tls-server-name': optional,
  'insecure-skip-tls-verify': z.boolean().optional(),
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});

/** What a cluster's entry holds for the `exec` command. */
const execSettings = (extensions: z.infer<typeof clusterSchema>['extensions']) =>
  extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension;

const userSchema = z.looseObject({
  exec: execSchema.nullish(),
  token: optional,
  tokenFile: optional,
  'client-certificate': optional,
  'client-certificate-data': optional,
  'client-key': optional,
  'client-key-data': optional,
});

const entries = z.array(z.looseObject({ name: z.string() })).nullish();
const fileSchema = z.object({ 'current-context': optional, contexts: entries, clusters: entries, users: entries });
const contextSchema = z.object({ cluster: z.string(), user: optional });

/** To ignore one of these would be to connect as somebody else, or by another way, than the file says. */
const UNSUPPORTED = ['auth-provider', 'as', 'username', 'proxy-url'];

const fault = (message: string) => new ProbeError('credentials', message);

function readFile(file: string): z.infer<typeof fileSchema> {
  try {
    // Loaded here, so that a daemon with no kubeconfig does not carry it.
    const { parse }: typeof import('yaml') = createRequire(import.meta.url)('yaml');
    return fileSchema.parse(parse(readFileSync(file, 'utf8'), { logLevel: 'error' }));
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    throw fault(
      syscall
        ? `cannot read kubeconfig_file (${code}); check its path and permissions`
        : 'kubeconfig_file is not a kubeconfig; check it with kubectl config view',
    );
  }
}

export function readKubeconfig(file: string, contextName?: string): Cluster {
  const config = readFile(file);
  function entry<T>(kind: 'context' | 'cluster' | 'user', name: string | undefined, schema: z.ZodType<T>): T {
    const { data } = schema.safeParse(config[`${kind}s`]?.find((candidate) => candidate.name === name)?.[kind]);
    if (data === undefined) throw fault(`kubeconfig_file lacks a valid ${kind} of the name asked for; check "context"`);
    return data;
  }
  const context = entry('context', contextName ?? config['current-context'], contextSchema);
  const cluster = entry('cluster', context.cluster, clusterSchema);
  const user = context.user ? entry('user', context.user, userSchema) : {};
  const unsupported = UNSUPPORTED.find((key) => user[key] || cluster[key]);
  if (unsupported)
    throw fault(`"${unsupported}" in kubeconfig_file is not supported; use a token, a client certificate or "exec"`);

  const path = (relative?: string) => (relative ? resolve(dirname(file), relative) : undefined);
  const inline = (key: string, base64?: string) => base64 && { [key]: Buffer.from(base64, 'base64') };
  const target: Target = {
    url: cluster.server,
    bearer_token: user.token || undefined,
    bearer_token_file: path(user.tokenFile),
    tls: {
      ca_file: path(cluster['certificate-authority']),
      cert_file: path(user['client-certificate']),
      key_file: path(user['client-key']),
      server_name: cluster['tls-server-name'],
      insecure_skip_verify: cluster['insecure-skip-tls-verify'],
    },
  };
  const { exec } = user;
  if (exec?.interactiveMode === 'Always')
    throw fault('the "exec" command of kubeconfig_file needs a terminal; use another user');
  return {
    target,
    plugin: exec
      ? ExecPlugin.for({
          ...exec,
          // As in kubectl, a bare name is looked for on PATH, and a relative path starts at the kubeconfig.
          command: exec.command.includes('/') ? resolve(dirname(file), exec.command) : exec.command,
          cluster: { ...cluster, extensions: undefined, config: execSettings(cluster.extensions) },
        })
      : undefined,
    tls: () => ({
      ...readTls(target),
      ...inline('ca', cluster['certificate-authority-data']),
      ...inline('cert', user['client-certificate-data']),
      ...inline('key', user['client-key-data']),
    }),
  };
}
