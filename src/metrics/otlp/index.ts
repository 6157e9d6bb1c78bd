import type { OtlpOptions } from './push.ts';
import { readSettings } from './settings.ts';

/** Pushes the metrics if the `OTEL_*` variables name an endpoint. Only then is the SDK loaded. */
export async function startOtlp(options: OtlpOptions): Promise<{ stop(): Promise<void> } | undefined> {
  const settings = readSettings(process.env, (message) => options.log.warn(message));
  return settings && (await import('./push.ts')).startPushing(settings, options);
}
