import { accessSync, constants } from 'node:fs';
import { UserError } from '../../core/user-error.ts';

const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface OtlpSettings {
  protocol: (typeof PROTOCOLS)[number];
  intervalMs: number;
  timeoutMs: number;
}

/**
 * The variables that the SDK leaves to whoever builds the reader. It also checks those whose mistakes the SDK would
 * pass over: given a bad endpoint, that pushes to its default one. No message repeats a value, which may be a secret.
 */
export function readSettings(env: NodeJS.ProcessEnv): OtlpSettings | undefined {
  const read = (name: string) => env[name]?.trim() || undefined;
  const exporterVariable = (suffix: string) =>
    [`OTEL_EXPORTER_OTLP_METRICS_${suffix}`, `OTEL_EXPORTER_OTLP_${suffix}`]
      .map((name) => ({ name, value: read(name) ?? '' }))
      .find(({ value }) => value);

  const endpoint = exporterVariable('ENDPOINT');
  const exporters = (read('OTEL_METRICS_EXPORTER') ?? 'otlp').toLowerCase().split(/\s*,\s*/);
  const disabled = read('OTEL_SDK_DISABLED')?.toLowerCase() === 'true';
  if (!endpoint || disabled || !exporters.includes('otlp') || exporters.includes('none')) return undefined;

  const chosen = exporterVariable('PROTOCOL');
  const protocol = PROTOCOLS.find((known) => known === (chosen?.value ?? PROTOCOLS[0]));
  if (!protocol) throw new UserError(`${chosen?.name}: expected one of: ${PROTOCOLS.join(', ')}`);

  const url = protocol === 'grpc' && !endpoint.value.includes('://') ? `https://${endpoint.value}` : endpoint.value;
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new UserError(`${endpoint.name}: expected a URL that starts with http:// or https://`);

  for (const file of ['CERTIFICATE', 'CLIENT_CERTIFICATE', 'CLIENT_KEY'].map(exporterVariable)) {
    try {
      if (file) accessSync(file.value, constants.R_OK);
    } catch (error) {
      throw new UserError(`${file?.name}: cannot read the file (${(error as NodeJS.ErrnoException).code})`);
    }
  }

  function milliseconds(name: string, fallback: number): number {
    const value = Number(read(name) ?? fallback);
    if (value >= 1 && value <= LONGEST_TIMER_MS) return value;
    throw new UserError(`${name}: expected a positive number of milliseconds, such as 15000`);
  }
  const intervalMs = milliseconds('OTEL_METRIC_EXPORT_INTERVAL', 60_000);
  return { protocol, intervalMs, timeoutMs: Math.min(intervalMs, milliseconds('OTEL_METRIC_EXPORT_TIMEOUT', 30_000)) };
}
