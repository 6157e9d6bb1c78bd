import type { z } from 'zod';
import { ProbeError } from '../core/probe.ts';
import { readSecret, readTls, SECRETS, spellings } from '../systems/access.ts';
import type { Access } from '../systems/fields.ts';

/** Finds, anywhere in a config, a secret given twice and a file or variable that is not there. */
export function checkAccess(value: unknown, context: z.RefinementCtx, path: PropertyKey[] = []): void {
  if (typeof value !== 'object' || value === null) return;
  const access = value as Access & { url?: unknown };
  const report = (key: string, message: string) => context.addIssue({ code: 'custom', path: [...path, key], message });
  const attempt = (key: string, read: () => unknown) => {
    try {
      read();
    } catch (error) {
      report(
        key,
        error instanceof ProbeError ? error.message : 'expected a % in the user name or password to be written %25',
      );
    }
  };
  for (const secret of SECRETS) {
    const [given, second] = spellings(secret).filter((key) => access[key] !== undefined);
    if (second) report(second, `expected only one of ${spellings(secret).join(', ')}`);
    else if (given) attempt(given, () => readSecret(access, secret));
  }
  if (access.tls) attempt('tls', () => readTls(access));
  if (typeof access.url === 'string' && URL.canParse(access.url)) {
    const { username, password } = new URL(access.url);
    attempt('url', () => decodeURIComponent(`${username}:${password}`));
  }
  for (const [key, child] of Object.entries(value)) {
    checkAccess(child, context, [...path, Array.isArray(value) ? Number(key) : key]);
  }
}
