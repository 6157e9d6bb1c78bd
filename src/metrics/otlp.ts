import type { Logger } from 'pino';
import type { Clock } from '../time/clock.js';
import type { Samples } from './metric.js';
import { readSettings } from './otlp/settings.js';

export interface OtlpOptions {
  collect(): Samples;
  clock: Clock;
  host: string;
  /** Tells two daemons on one host apart, as the address of a scrape does. */
  port: number;
  version: string;
  log: Logger;
}

/** Pushes the metrics if the `OTEL_*` variables name an endpoint. Only then is the SDK loaded. */
export async function startOtlp(options: OtlpOptions): Promise<{ stop(): Promise<void> } | undefined> {
  const settings = readSettings(process.env);
  return settings && (await import('./otlp/push.js')).startPushing(settings, options);
}
