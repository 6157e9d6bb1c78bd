import { z } from 'zod';
import { discoverySchemaFor } from '../systems/discovery/index.ts';
import { accessFields, name, period, section, text, url } from '../systems/fields.ts';
import { agentPodsSchema } from '../systems/kubernetes/agent-pods.ts';

const SCHEMES = ['http', 'https'];

const LABEL_NAME = 'expected a label name such as cluster';
const labelName = z.string().regex(/^[a-zA-Z]\w{0,62}$/, LABEL_NAME);
const labels = z.record(labelName, name, { error: ({ code }) => (code === 'invalid_key' ? LABEL_NAME : undefined) });

/** The access keys here are for Prometheus itself. Those beside `prometheus` are for the agents. */
const prometheus = section({
  url: url(SCHEMES),
  selector: text.optional(),
  group_by: z.array(labelName).default(['cluster']),
  interval: period.default(30),
  ...accessFields,
});

const nodeExporter = z.union(
  [url(SCHEMES).transform((url) => ({ url, host: undefined })), section({ url: url(SCHEMES), host: name.optional() })],
  'expected a URL such as http://db-1:9100, or a mapping with "url" and "host"',
);

const hasLogin = (source: object) =>
  Object.entries(source).some(([key, value]) => /^(password|bearer_token)/.test(key) && value);

const source = section({
  urls: z.array(url(SCHEMES)).default([]),
  node_exporters: z.array(nodeExporter).optional(),
  prometheus: prometheus.optional(),
  discovery: discoverySchemaFor(SCHEMES).optional(),
  kubernetes: agentPodsSchema.optional(),
  labels: labels.optional(),
  interval: period.default(2),
  timeout: period.default(5),
  allow_unverified_login: z.boolean().default(false),
  ...accessFields,
}).superRefine((parsed, context) => {
  const fault = (path: string[], message: string) => context.addIssue({ code: 'custom', path, message });
  if (
    parsed.urls.length === 0 &&
    !parsed.node_exporters?.length &&
    !parsed.prometheus &&
    !parsed.discovery &&
    !parsed.kubernetes
  )
    fault(['urls'], 'expected at least one URL, or "prometheus", "discovery" or "kubernetes"');
  if (!hasLogin(parsed)) return;
  if (parsed.prometheus && !parsed.prometheus.selector)
    fault(
      ['prometheus', 'selector'],
      'missing; with a login, say which targets may be sent it, such as job="skewwatch"',
    );
  const isPlain = [parsed.discovery, parsed.kubernetes].some((found) => found && found.scheme !== 'https');
  const isUnverified = parsed.tls?.insecure_skip_verify && (parsed.discovery ?? parsed.kubernetes ?? parsed.prometheus);
  if ((isPlain || isUnverified) && !parsed.allow_unverified_login)
    fault(
      ['allow_unverified_login'],
      'a discovered agent is sent the login only over verified TLS; use https, or set this to true',
    );
});

/** One source of agents, or a list where they differ in their cluster or their login. */
export const agentsSchema = z.union(
  [source.transform((one) => [one]), z.array(source).min(1)],
  'expected a mapping such as "urls: [...]", or a list of them',
);

export type AgentSource = z.infer<typeof source>;
