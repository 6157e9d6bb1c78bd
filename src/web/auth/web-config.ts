import { statSync } from 'node:fs';
import { z } from 'zod';
import { readYamlFile } from '../../config/yaml-file.ts';
import { duration, section } from '../../systems/fields.ts';
import { tlsConfig } from './tls-config.ts';

const ONE_LINE = 'expected one line of ASCII text';

/** YAML reads `X-XSS-Protection: 1` as a number. A blank header is not sent. */
const header = z
  .union([z.string(), z.number().transform(String)], ONE_LINE)
  .refine((value) => /^[ -~]*$/.test(value), ONE_LINE)
  .nullish();

const bcryptHash = z
  .string()
  .regex(
    /^\$2[aby]\$(0[4-9]|1[0-8])\$[./A-Za-z0-9]{53}$/,
    'expected a bcrypt hash of cost 4 to 18, as `htpasswd -nBC 10 ""` makes it',
  );

const rateLimit = section({
  interval: z.preprocess((value) => (value === 0 ? '0s' : value), duration).default(0),
  burst: z.int().min(0).default(0),
}).refine(({ interval, burst }) => interval === 0 || burst > 0, {
  path: ['burst'],
  error: 'expected at least 1; with none, every request would be refused',
});

const webConfig = section({
  tls_server_config: tlsConfig.optional(),
  http_server_config: section({
    // It has no effect: every client of HTTP/2 falls back to HTTP/1.1.
    http2: z.boolean().optional(),
    headers: section({
      'Content-Security-Policy': header,
      'Strict-Transport-Security': header,
      'X-Content-Type-Options': header,
      'X-Frame-Options': header,
      'X-XSS-Protection': header,
    }).nullish(),
  }).nullish(),
  basic_auth_users: z.record(z.string(), bcryptHash).optional(),
  rate_limit: rateLimit.nullish(),
}).transform((file) => ({
  tls: file.tls_server_config,
  headers: Object.entries(file.http_server_config?.headers ?? {}).filter((pair): pair is [string, string] => !!pair[1]),
  users: new Map(Object.entries(file.basic_auth_users ?? {})),
  rateLimit: file.rate_limit?.interval ? file.rate_limit : undefined,
}));

export type WebConfig = z.infer<typeof webConfig>;

function isEmpty(file: string): boolean {
  try {
    return statSync(file).size === 0;
  } catch {
    return false;
  }
}

/** Reads a file in the Prometheus exporter-toolkit format, where an empty one is valid, and the certificates that it names. */
export const readWebConfig = (file: string): WebConfig =>
  // A section that has lost its content must not pass for one that was left out.
  isEmpty(file) ? webConfig.parse({}) : readYamlFile(file, webConfig, { emptySections: false });
