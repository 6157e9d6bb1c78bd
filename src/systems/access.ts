import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { ProbeError } from '../core/probe.ts';
import type { Access } from './fields.ts';

/** An address, and how to get in. */
export type Target = Access & { url: string };

export const SECRETS = ['password', 'bearer_token'] as const;

export const spellings = (secret: (typeof SECRETS)[number]) => [secret, `${secret}_file`, `${secret}_env`] as const;

/** A member's settings over its election's or store's. Its own secret replaces the shared one, of whatever sort. */
export function inherit<Shared extends Access, Own extends Access>(shared: Shared, own: Own): Shared & Own {
  const merged = { ...shared, ...own, tls: shared.tls || own.tls ? { ...shared.tls, ...own.tls } : undefined };
  const keys = SECRETS.flatMap(spellings);
  if (keys.some((key) => own[key] !== undefined)) for (const key of keys) merged[key] = own[key];
  return merged;
}

function read(path: string, key: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new ProbeError(
      'credentials',
      `cannot read ${key} (${(error as NodeJS.ErrnoException).code}); check its path and permissions`,
    );
  }
}

/** Reads the secret afresh, so call it on each connect. A file's closing line break is not part of the secret. */
export function readSecret(access: Access, secret: (typeof SECRETS)[number]): string | undefined {
  const [, fileKey, envKey] = spellings(secret);
  const file = access[fileKey];
  if (file !== undefined) return new TextDecoder().decode(read(file, fileKey)).replace(/[\r\n]+$/, '');
  const variable = access[envKey];
  if (variable === undefined) return access[secret];
  const value = process.env[variable];
  if (value === undefined)
    throw new ProbeError('credentials', `the environment variable that ${envKey} names is not set`);
  return value;
}

/** The keys win over what the URL carries. */
export function readLogin(target: Target): { username?: string; password?: string } {
  const url = new URL(target.url);
  return {
    username: target.username ?? (decodeURIComponent(url.username) || undefined),
    password: readSecret(target, 'password') ?? (decodeURIComponent(url.password) || undefined),
  };
}

export type TlsOptions = Pick<ConnectionOptions, 'servername' | 'rejectUnauthorized'> & {
  ca?: Buffer;
  cert?: Buffer;
  key?: Buffer;
};

/** Reads the certificates afresh, so call it on each connect. */
export function readTls({ tls = {} }: Access): TlsOptions {
  const file = (key: 'ca_file' | 'cert_file' | 'key_file') =>
    tls[key] === undefined ? undefined : read(tls[key], key);
  return {
    ca: file('ca_file'),
    cert: file('cert_file'),
    key: file('key_file'),
    rejectUnauthorized: !tls.insecure_skip_verify,
    ...(tls.server_name && { servername: tls.server_name }),
  };
}

/** The URL's host, without the brackets of an IPv6 address. */
export const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$/g, '');

export const isLoopback = (url: string): boolean => /^(localhost|127(\.\d+){3}|::1)$/.test(hostOf(url));

/** An address without its credentials and its query. */
export function shown(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/$/, '');
}
