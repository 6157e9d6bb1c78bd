import { setTimeout as sleep } from 'node:timers/promises';
import { defaultResource, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { type MetricProducer, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { NodeSDK } from '@opentelemetry/sdk-node';
import type { Logger } from 'pino';
import type { Samples } from '../../core/metric.ts';
import type { Clock } from '../../core/time.ts';
import { createExporter, PushLog } from './exporter.ts';
import { toMetricData } from './points.ts';
import { risingTime } from './rising-time.ts';
import type { OtlpSettings } from './settings.ts';

export interface OtlpOptions {
  collect(): Samples;
  clock: Clock;
  host: string;
  /** Tells two daemons on one host apart, as the address of a scrape does. */
  port: number;
  version: string;
  log: Logger;
}

/** Keeps a request far below gRPC's usual 4 MiB, and the pause to encode it short. */
const POINTS_PER_REQUEST = 2000;
const LAST_PUSH_MS = 400;

export async function startPushing(settings: OtlpSettings, { collect, clock, host, port, version, log }: OtlpOptions) {
  const resource = defaultResource().merge(
    resourceFromAttributes({
      'service.name': 'skewwatch',
      'service.version': version,
      'service.instance.id': `${host}:${port}`,
      'host.name': host,
    }),
  );
  const time = risingTime(clock);
  const started = time();
  const read = () => toMetricData(collect(), started, time());
  let lastReading: ReturnType<typeof read> | undefined;

  // The SDK's own gauges would go on sending a series that has ended, and an old value after a backward step.
  const producer: MetricProducer = {
    collect: async () => ({
      resourceMetrics: {
        resource,
        scopeMetrics: [{ scope: { name: 'skewwatch', version }, metrics: lastReading ?? read() }],
      },
      errors: [],
    }),
  };
  const pushLog = new PushLog(log, clock);
  const reader = new PeriodicExportingMetricReader({
    exporter: await createExporter(settings, pushLog),
    metricProducers: [producer],
    exportIntervalMillis: settings.intervalMs,
    exportTimeoutMillis: settings.timeoutMs,
    maxExportBatchSize: POINTS_PER_REQUEST,
  });
  const sdk = new NodeSDK({
    resource,
    // The default detectors would add the command line.
    resourceDetectors: [envDetector],
    metricReaders: [reader],
    spanProcessors: [],
    logRecordProcessors: [],
    textMapPropagator: null,
    // The default one hooks every promise in the process, the probes' too. The SDK takes null, though its type does not.
    contextManager: null as never,
  });
  pushLog.captureSdkLog();
  sdk.start();
  // Sends the counters at zero, so that a step within the first interval shows as an increase.
  void reader.forceFlush();
  log.info({ protocol: settings.protocol, interval_ms: settings.intervalMs }, 'pushing metrics over OTLP');

  return {
    async stop() {
      // Taken now: the SDK asks only after the watchers have begun to stop.
      lastReading = read();
      await Promise.race([sdk.shutdown(), sleep(LAST_PUSH_MS, undefined, { ref: false })]);
    },
  };
}
