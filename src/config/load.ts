import { hostname } from 'node:os';
import { defaultClockConfig } from '../clock/config-defaults.ts';
import type { Config } from './schema.ts';

/** The parser and the systems are loaded only when there is a file to read. */
export async function loadConfig(file?: string): Promise<Config> {
  const host = process.env.SKEWWATCH_HOST || hostname();
  if (file === undefined) return { host, clock: defaultClockConfig(), elections: [], ttl: [] };
  const [{ readYamlFile }, { configSchema }, { checkAccess }] = await Promise.all([
    import('./yaml-file.ts'),
    import('./schema.ts'),
    import('./access-check.ts'),
  ]);
  const config = readYamlFile(file, configSchema.superRefine(checkAccess));
  return { ...config, host: config.host ?? host };
}
