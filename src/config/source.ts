import { readFileSync, statSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { limits } from '../core/limits.ts';
import { UserError } from '../core/user-error.ts';

/** A config file's name and text. */
export interface Source {
  file: string;
  text: string;
}

function checkSize(file: string, { size }: { size: number }): void {
  if (size > limits.configBytes) throw new UserError(`${file}: larger than the limit of ${limits.configBytes} bytes`);
}

const decode = (file: string, bytes: Buffer): Source => ({
  file,
  text: new TextDecoder('utf-8', { fatal: true }).decode(bytes),
});

function unreadable(file: string, error: unknown): never {
  if (error instanceof UserError) throw error;
  const { code } = error as NodeJS.ErrnoException;
  throw new UserError(
    `${file}: ${code === 'ERR_ENCODING_INVALID_ENCODED_DATA' ? 'not UTF-8; save it as UTF-8' : `cannot be read (${code})`}`,
  );
}

export async function readSource(file: string): Promise<Source> {
  try {
    checkSize(file, await stat(file));
    return decode(file, await readFile(file));
  } catch (error) {
    unreadable(file, error);
  }
}

export function readSourceSync(file: string): Source {
  try {
    checkSize(file, statSync(file));
    return decode(file, readFileSync(file));
  } catch (error) {
    unreadable(file, error);
  }
}
