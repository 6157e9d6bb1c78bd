import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where the journal lives unless `--storage.path` says. Daemons on different ports get different folders. */
export function defaultFolder(port: number): string {
  const { STATE_DIRECTORY, XDG_STATE_HOME } = process.env;
  return STATE_DIRECTORY || join(XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'skewwatch', String(port));
}
