import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext, getCiphers, type SecureContextOptions } from 'node:tls';
import { z } from 'zod';
import { section, text } from '../../systems/fields.ts';

const VERIFY = 'RequireAndVerifyClientCert';

/** Go's policies: whether a client must show a certificate, and whether one that is shown must come from the CA. */
const CLIENT_AUTH = {
  NoClientCert: undefined,
  RequestClientCert: { required: false, verified: false },
  RequireAnyClientCert: { required: true, verified: false },
  VerifyClientCertIfGiven: { required: false, verified: true },
  [VERIFY]: { required: true, verified: true },
};

/** Nothing older than TLS 1.2 is served, whatever the file allows. */
const VERSIONS = { TLS10: 'TLSv1.2', TLS11: 'TLSv1.2', TLS12: 'TLSv1.2', TLS13: 'TLSv1.3' } as const;

const CURVES = {
  CurveP256: 'P-256',
  CurveP384: 'P-384',
  CurveP521: 'P-521',
  X25519: 'X25519',
  X25519MLKEM768: 'X25519MLKEM768',
};

/** As in Go, `cipher_suites` does not narrow these. */
const TLS13_SUITES = ['TLS_AES_256_GCM_SHA384', 'TLS_CHACHA20_POLY1305_SHA256', 'TLS_AES_128_GCM_SHA256'];

/** From IANA's name for a suite, which Go uses, to OpenSSL's. */
const opensslName = (suite: string) =>
  TLS13_SUITES.includes(suite)
    ? suite
    : suite
        .replace(/^TLS_(RSA_)?|WITH_|CBC_|(?<=POLY1305)_SHA256/g, '')
        .replace('AES_', 'AES')
        .replaceAll('_', '-');

const cipherSuite = text
  .transform(opensslName)
  .refine(
    (name) => getCiphers().includes(name.toLowerCase()),
    'expected a cipher suite such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256',
  );

function oneOf<Key extends string>(table: Record<Key, unknown>) {
  const keys = Object.keys(table) as Key[];
  return z.enum(keys, `expected one of: ${keys.join(', ')}`);
}

const tlsKeys = section({
  cert: text.optional(),
  cert_file: text.optional(),
  key: text.optional(),
  key_file: text.optional(),
  client_ca: text.optional(),
  client_ca_file: text.optional(),
  client_auth_type: oneOf(CLIENT_AUTH).optional(),
  client_allowed_sans: z.array(text).min(1, 'expected at least one name').optional(),
  min_version: oneOf(VERSIONS).optional(),
  max_version: z.enum(['TLS12', 'TLS13'], 'expected TLS12 or TLS13').optional(),
  cipher_suites: z.array(cipherSuite).optional(),
  curve_preferences: z.array(oneOf(CURVES)).optional(),
  prefer_server_cipher_suites: z.boolean().optional(),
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

  const { client_auth_type = 'NoClientCert', min_version = 'TLS12', max_version = 'TLS13' } = keys;
  const clientAuth = CLIENT_AUTH[client_auth_type];
  const hasCa = Boolean(keys.client_ca ?? keys.client_ca_file);
  // Anyone can write any name into a certificate that is not verified.
  if ((hasCa && !clientAuth) || (keys.client_allowed_sans && client_auth_type !== VERIFY))
    fault('client_auth_type', `expected ${VERIFY}; without it a client need show no certificate of your CA`);
  if (min_version > max_version) fault('max_version', 'expected no less than min_version');
  const secureContext: SecureContextOptions = {
    cert: certificate('cert'),
    key: pem('key'),
    ca: hasCa || client_auth_type === VERIFY ? certificate('client_ca') : undefined,
    minVersion: VERSIONS[min_version],
    maxVersion: VERSIONS[max_version],
    ciphers: keys.cipher_suites?.length ? [...new Set([...keys.cipher_suites, ...TLS13_SUITES])].join(':') : undefined,
    ecdhCurve: [...new Set(keys.curve_preferences)].map((curve) => CURVES[curve]).join(':') || undefined,
    honorCipherOrder: keys.prefer_server_cipher_suites ?? true,
  };
  try {
    // An empty key would be taken for none.
    if (context.issues.length === faultsBefore)
      createSecureContext({ ...secureContext, key: secureContext.key || ' ' });
  } catch {
    fault(keys.key ? 'key' : 'key_file', "expected the certificate's own private key, in PEM form and not encrypted");
  }
  const files = [keys.cert_file, keys.key_file, keys.client_ca_file].filter((file) => file !== undefined);
  return { secureContext, clientAuth, allowedNames: keys.client_allowed_sans, files };
}

/** The `tls_server_config` section. With no key at all it means no TLS. */
export const tlsConfig = tlsKeys.transform((keys, context) =>
  Object.keys(keys).length > 0 ? loadTls(keys, context) : undefined,
);
