import { homedir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../core/user-error.ts';

/** Where the journal lives unless `--storage.path` says. Daemons on different ports get different folders. */
export function defaultFolder(port: number): string {
  const { STATE_DIRECTORY, XDG_STATE_HOME } = process.env;
  return STATE_DIRECTORY || join(XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'skewwatch', String(port));
}

export const DEFAULT_SIZE = '64MB';

const MEBIBYTE = 1024 * 1024;
/** The daemon lists every file in memory, and reads them all back when it starts. */
const LARGEST = 4096 * MEBIBYTE;

/** Reads `--storage.retention.size`. As in Prometheus, the units are powers of two. */
export function parseSize(text: string): number {
  const [, amount, unit] = /^(\d{1,7}(?:\.\d{1,3})?)([MG])i?B$/.exec(text) ?? [];
  const bytes = Number(amount) * MEBIBYTE * (unit === 'G' ? 1024 : 1);
  if (bytes >= MEBIBYTE && bytes <= LARGEST) return Math.floor(bytes);
  throw new UserError('--storage.retention.size: expected a size from 1MB to 4GB, such as 256MB');
}
