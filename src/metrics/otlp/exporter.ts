import { DiagLogLevel, diag } from '@opentelemetry/api';
import type { PushMetricExporter } from '@opentelemetry/sdk-metrics';
import type { Logger } from 'pino';
import type { Clock, Duration } from '../../core/time.ts';
import { UserError } from '../../core/user-error.ts';
import { closingSilentSockets } from './grpc-sockets.ts';
import type { OtlpSettings } from './settings.ts';

const LOG_SPACING: Duration = 600;

const EXPORTERS = {
  'http/protobuf': () => import('@opentelemetry/exporter-metrics-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-metrics-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-metrics-otlp-grpc'),
};

/** Tells of failed pushes in our own words, and seldom. The SDK's words can hold the endpoint, a header or a reply. */
export class PushLog {
  #warnedAt = Number.NEGATIVE_INFINITY;
  #warned = false;
  #refusedPoints = false;
  readonly #log: Logger;
  readonly #clock: Clock;

  constructor(log: Logger, clock: Clock) {
    this.#log = log;
    this.#clock = clock;
  }

  /** Replaces the console logger that `OTEL_LOG_LEVEL` sets up. Points refused are told nowhere else. */
  captureSdkLog(): void {
    const ignore = () => {};
    const warn = (message: string) => {
      this.#refusedPoints ||= String(message).includes('Partial Success');
    };
    diag.setLogger(
      { warn, error: ignore, info: ignore, debug: ignore, verbose: ignore },
      { logLevel: DiagLogLevel.WARN, suppressOverrideMessage: true },
    );
  }

  pushed(error: Error | undefined): void {
    if (error) {
      const code = String((error as NodeJS.ErrnoException).code ?? 'busy_or_timeout');
      this.#warn(/^\w{1,48}$/.test(code) ? code : 'unknown', 'check the endpoint, the protocol and the headers');
    } else if (this.#refusedPoints) {
      this.#warn('partial_success', "check the receiver's log for the points that it refused");
    } else if (this.#warned) {
      this.#warned = false;
      this.#log.info('OTLP pushes work again');
    }
    this.#refusedPoints = false;
  }

  #warn(code: string, advice: string): void {
    if (this.#clock.now() - this.#warnedAt < LOG_SPACING) return;
    this.#warnedAt = this.#clock.now();
    this.#warned = true;
    this.#log.warn({ code }, `an OTLP push failed; ${advice}`);
  }
}

/** The SDK's exporter reads the endpoint, headers and certificates from the environment itself. */
export async function createExporter(
  { protocol, compression, timeoutMs }: OtlpSettings,
  log: PushLog,
): Promise<PushMetricExporter> {
  const { OTLPMetricExporter } = await EXPORTERS[protocol]();
  let exporter: PushMetricExporter;
  try {
    // Each exporter has an enum of its own for these words.
    exporter = new OTLPMetricExporter({ compression: compression as never });
  } catch {
    throw new UserError('OTEL_EXPORTER_OTLP_*: expected certificates and keys in PEM form');
  }
  const push: PushMetricExporter['export'] = (metrics, done) =>
    exporter.export(metrics, (result) => {
      log.pushed(result.error);
      done(result);
    });
  return {
    export: protocol === 'grpc' ? closingSilentSockets(push, timeoutMs) : push,
    forceFlush: () => exporter.forceFlush(),
    shutdown: () => exporter.shutdown(),
  };
}
