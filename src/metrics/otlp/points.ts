import { type HrTime, ValueType } from '@opentelemetry/api';
import { AggregationTemporality, DataPointType, type MetricData } from '@opentelemetry/sdk-metrics';
import type { Samples } from '../../core/metric.ts';

const toHrTime = (seconds: number): HrTime => [Math.floor(seconds), Math.floor((seconds % 1) * 1e9)];

/** One reading as OTLP metrics. The unit stays empty, so that a Prometheus receiver leaves the names as they are. */
export function toMetricData(samples: Samples, started: number, time: number): MetricData[] {
  const startTime = toHrTime(started);
  const endTime = toHrTime(time);
  return [...samples.families].map(([{ name, help, type }, family]) => ({
    descriptor: { name, description: help, unit: '', valueType: ValueType.DOUBLE },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
    dataPoints: family.map(({ labels, value }) => ({ attributes: labels, value, startTime, endTime })),
    ...(type === 'counter'
      ? { dataPointType: DataPointType.SUM, isMonotonic: true }
      : { dataPointType: DataPointType.GAUGE }),
  }));
}
