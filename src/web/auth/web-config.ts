import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { z } from 'zod';
import { readYamlFile } from '../../config/yaml-file.ts';
import { section, text } from '../../systems/fields.ts';

const VERSIONS = { TLS12: 'TLSv1.2', TLS13: 'TLSv1.3' } as const;
const VERIFY = 'RequireAndVerifyClientCert';

const version = z.enum(['TLS12', 'TLS13'], 'expected TLS12 or TLS13');
/** A key of the exporter-toolkit format that would have no effect here. */
const unsupported = z.never('not supported by skewwatch; remove it').optional();
const header = z.string().regex(/^[ -~]+$/, 'expected one line of ASCII text');

const tlsKeys = section({
  cert: text.optional(),
  cert_file: text.optional(),
  key: text.optional(),
  key_file: text.optional(),
  client_ca: text.optional(),
  client_ca_file: text.optional(),
  client_auth_type: z
    .enum(['NoClientCert', VERIFY], `expected NoClientCert or ${VERIFY}; the other types let anyone in`)
    .optional(),
  client_allowed_sans: z.array(text).min(1, 'expected at least one name').optional(),
  min_version: version.default('TLS12'),
  max_version: version.default('TLS13'),
  cipher_suites: unsupported,
  curve_preferences: unsupported,
  prefer_server_cipher_suites: unsupported,
});

/** Reads the certificates and proves that they can be used. */
function loadTls(keys: z.infer<typeof tlsKeys>, context: z.RefinementCtx) {
  const fault = (key: string, message: string) => void context.addIssue({ code: 'custom', path: [key], message });
  const faultsBefore = context.issues.length;

  function pem(name: 'cert' | 'key' | 'client_ca'): string | undefined {
    const fileKey = `${name}_file` as const;
    const file = keys[fileKey];
    if (file === undefined) return keys[name] ?? fault(fileKey, 'missing; expected the path of a PEM file');
    if (keys[name] !== undefined) return fault(fileKey, `expected ${name} or ${fileKey}, not both`);
    try {
      return readFileSync(file, 'utf8');
    } catch (error) {
      return fault(fileKey, `cannot be read (${(error as NodeJS.ErrnoException).code})`);
    }
  }

  function certificate(name: 'cert' | 'client_ca'): string | undefined {
    const content = pem(name);
    try {
      if (content !== undefined) new X509Certificate(content);
      return content;
    } catch {
      return fault(keys[name] ? name : `${name}_file`, 'expected a certificate in PEM form');
    }
  }

  const verifyClients = keys.client_auth_type === VERIFY;
  if (!verifyClients && (keys.client_ca || keys.client_ca_file || keys.client_allowed_sans))
    fault('client_auth_type', `expected ${VERIFY}; without it no client certificate is checked`);
  if (keys.min_version > keys.max_version) fault('max_version', 'expected no less than min_version');
  const secureContext: SecureContextOptions = {
    cert: certificate('cert'),
    key: pem('key'),
    ca: verifyClients ? certificate('client_ca') : undefined,
    minVersion: VERSIONS[keys.min_version],
    maxVersion: VERSIONS[keys.max_version],
  };
  try {
    // An empty key would be taken for none.
    if (context.issues.length === faultsBefore)
      createSecureContext({ ...secureContext, key: secureContext.key || ' ' });
  } catch {
    fault(keys.key ? 'key' : 'key_file', "expected the certificate's own private key, in PEM form and not encrypted");
  }
  const files = [keys.cert_file, keys.key_file, keys.client_ca_file].filter((file) => file !== undefined);
  return { secureContext, verifyClients, allowedNames: keys.client_allowed_sans, files };
}

const bcryptHash = z
  .string()
  .regex(
    /^\$2[aby]\$(0[4-9]|1[0-6])\$[./A-Za-z0-9]{53}$/,
    'expected a bcrypt hash of cost 4 to 16, as `htpasswd -nBC 10 ""` makes it',
  );

const webConfig = section({
  tls_server_config: tlsKeys.transform(loadTls).optional(),
  http_server_config: section({
    http2: z.literal(false, 'expected false; skewwatch speaks HTTP/1.1 only').optional(),
    headers: section({
      'Content-Security-Policy': header.optional(),
      'Strict-Transport-Security': header.optional(),
      'X-Content-Type-Options': header.optional(),
      'X-Frame-Options': header.optional(),
      'X-XSS-Protection': header.optional(),
    }).optional(),
  }).nullish(),
  basic_auth_users: z.record(z.string(), bcryptHash).optional(),
  rate_limit: unsupported,
})
  .transform((file) => ({
    tls: file.tls_server_config,
    headers: Object.entries(file.http_server_config?.headers ?? {}),
    users: new Map(Object.entries(file.basic_auth_users ?? {})),
  }))
  .refine(
    ({ tls, users }) => tls || users.size > 0,
    'expected tls_server_config or basic_auth_users; to serve with neither, leave out --web.config.file',
  );

export type WebConfig = z.infer<typeof webConfig>;

/** Reads a file in the Prometheus exporter-toolkit format, and the certificates that it names. */
export const readWebConfig = (file: string): WebConfig =>
  // A section that has lost its content must not pass for one that was left out.
  readYamlFile(file, webConfig, { emptySections: false });
