import { accessSync, constants } from 'node:fs';
import { unescape as percentDecode } from 'node:querystring';
import { UserError } from '../../core/user-error.ts';

const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface OtlpSettings {
  protocol: (typeof PROTOCOLS)[number];
  compression: 'none' | 'gzip';
  intervalMs: number;
  timeoutMs: number;
}

const isGrpcMetadata = (headers = '') =>
  headers
    .split(',')
    .filter((header) => header.includes('='))
    .every((header) => /^[\w.-]+ *=[ -~]*$/.test(percentDecode(header.trim())));

/**
 * The variables that the SDK leaves to whoever builds the reader. It also checks those whose mistakes the SDK would
 * pass over: given a bad endpoint, that pushes to its default one. No message repeats a value, which may be a secret.
 * As the specification asks, a word or a number that cannot be used gets a warning, and its default.
 */
export function readSettings(env: NodeJS.ProcessEnv, warn: (message: string) => void): OtlpSettings | undefined {
  const read = (name: string) => env[name]?.trim() || undefined;
  const exporterVariable = (suffix: string) =>
    [`OTEL_EXPORTER_OTLP_METRICS_${suffix}`, `OTEL_EXPORTER_OTLP_${suffix}`]
      .map((name) => ({ name, value: read(name) ?? '' }))
      .find(({ value }) => value);

  const endpoint = exporterVariable('ENDPOINT');
  const exporters = (read('OTEL_METRICS_EXPORTER') ?? 'otlp').toLowerCase().split(/\s*,\s*/);
  const disabled = read('OTEL_SDK_DISABLED')?.toLowerCase() === 'true';
  if (!endpoint || disabled || !exporters.includes('otlp') || exporters.includes('none')) return undefined;

  function word<Word extends string>(suffix: string, words: readonly [fallback: Word, ...Word[]]): Word {
    const given = exporterVariable(suffix);
    const known = words.find((word) => word === given?.value.toLowerCase());
    if (given && !known)
      warn(`${given.name} is ignored, and ${words[0]} is used; expected one of: ${words.join(', ')}`);
    return known ?? words[0];
  }
  const protocol = word('PROTOCOL', PROTOCOLS);
  const compression = word('COMPRESSION', ['none', 'gzip']);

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

  // The gRPC exporter would find this out only at each push, and with no error code.
  for (const name of ['OTEL_EXPORTER_OTLP_HEADERS', 'OTEL_EXPORTER_OTLP_METRICS_HEADERS'])
    if (protocol === 'grpc' && !isGrpcMetadata(read(name)))
      throw new UserError(`${name}: expected headers as name=value in printable ASCII`);

  function milliseconds(name: string, fallback: number, least: number): number {
    const value = Number(read(name) ?? fallback);
    if (Number.isInteger(value) && value >= least && value <= LONGEST_TIMER_MS) return value;
    warn(`${name} is ignored, and ${fallback} is used; expected a positive number of milliseconds`);
    return fallback;
  }
  const intervalMs = milliseconds('OTEL_METRIC_EXPORT_INTERVAL', 60_000, 1);
  // A timeout of 0 means no limit. The SDK allows none longer than the interval.
  const timeoutMs = Math.min(intervalMs, milliseconds('OTEL_METRIC_EXPORT_TIMEOUT', 30_000, 0) || intervalMs);
  return { protocol, compression, intervalMs, timeoutMs };
}
