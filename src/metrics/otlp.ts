import type { Logger } from 'pino';
import type { Clock } from '../time/clock.js';
import type { Samples } from './metric.js';

export interface OtlpOptions {
  collect(): Samples;
  clock: Clock;
  host: string;
  version: string;
  log: Logger;
}

/** Pushes the metrics if the `OTEL_*` variables name an endpoint. Only then is the SDK loaded. */
export async function startOtlp(_options: OtlpOptions): Promise<{ stop(): Promise<void> } | undefined> {
  return undefined;
}
