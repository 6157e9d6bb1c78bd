import { UserError } from '../core/user-error.ts';
import { checkAccess } from './access-check.ts';
import { type Config, configSchema } from './schema.ts';
import type { Source } from './source.ts';
import { parseYaml } from './yaml-file.ts';

/** Plain data, so that it can pass between processes. */
export type Parsed = { config: Omit<Config, 'host'> & { host?: string } } | { fault: string };

export function parseConfig(source: Source): Parsed {
  try {
    return { config: parseYaml(source, configSchema.superRefine(checkAccess)) };
  } catch (error) {
    if (error instanceof UserError) return { fault: error.message };
    throw error;
  }
}
