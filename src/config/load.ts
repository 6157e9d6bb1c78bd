import { hostname } from 'node:os';
import { defaultClockConfig } from '../clock/config-defaults.ts';
import { UserError } from '../core/user-error.ts';
import { callApart } from '../systems/apart.ts';
import type { Parsed, parseConfig } from './parse.ts';
import type { Config } from './schema.ts';
import { readSource, type Source } from './source.ts';

const parseHere = async (source: Source): Promise<Parsed> => (await import('./parse.ts')).parseConfig(source);

/** A large file takes seconds to parse, and the parser weighs 12 MiB. */
const parseApart = async (source: Source): Promise<Parsed> =>
  (await callApart<typeof parseConfig>(new URL('parse', import.meta.url), 'parseConfig', source)) ?? {
    fault: `${source.file}: the parser ran out of memory or time; split the file`,
  };

/** A daemon asks for the file to be parsed `apart`. A command that soon ends has no need to. */
export async function loadConfig(file?: string, { apart = false } = {}): Promise<Config> {
  const host = process.env.SKEWWATCH_HOST || hostname();
  if (file === undefined) return { host, clock: defaultClockConfig(), elections: [], ttl: [] };
  const reply = await (apart ? parseApart : parseHere)(await readSource(file));
  if ('fault' in reply) throw new UserError(reply.fault);
  return { ...reply.config, host: reply.config.host ?? host };
}
